"""What an agent can do on any page. The page is told and does not answer."""

from typing import Any

from antiphon.conversation.tools.interface import Tool, ToolRequest


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description, "maxLength": 2_000}


async def _sent(request: ToolRequest) -> dict[str, Any]:
    return {"success": True, "note": "Sent to the page, which does not say whether it worked."}


def _action(name: str, description: str, /, *, optional: bool = False, **properties: dict[str, Any]) -> Tool:
    required = [] if optional else list(properties)
    parameters = {"type": "object", "properties": properties, "required": required}
    return Tool(
        name=f"web_{name}", kind="built-in", description=description, parameters=parameters, run=_sent
    )


_TARGET = _text("A CSS selector, or the element's visible text or label")

PAGE_ACTIONS = (
    _action("navigate", "Open another page of the visitor's site.", path=_text("Such as /pricing")),
    _action(
        "scroll",
        "Scroll the visitor's page by a screen, or to an end.",
        direction={"type": "string", "enum": ["up", "down", "top", "bottom"]},
    ),
    _action("scroll_to", "Scroll an element of the page into view.", target=_TARGET),
    _action("highlight", "Mark an element of the page so that the visitor sees it.", target=_TARGET),
    _action("clear_highlight", "Remove the mark."),
    _action(
        "fill",
        "Type into a form field. Never for passwords or payment details.",
        target=_TARGET,
        value=_text("What to type"),
    ),
    _action("click", "Click a link or button on the page.", target=_TARGET),
    _action(
        "remember",
        "Have the visitor's browser keep these for their next visit.",
        optional=True,
        name=_text("The visitor's name"),
        interest=_text("What they were interested in"),
    ),
)
