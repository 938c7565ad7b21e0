"""The MCP methods. A key sees only the tools and resources that its scopes allow."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from antiphon.api.mcp.texts import integration_guide, overview
from antiphon.api.mcp.tools import TOOLS
from antiphon.api.state import services_of
from antiphon.control.configs import agents
from antiphon.control.errors import log_unexpected
from antiphon.control.services import Services
from antiphon.control.shapes import Bound, Shape, parse, schema_generator, serialize
from antiphon.control.tenancy.access import Caller, Scope
from antiphon.errors import AntiphonError, InvalidInput

Context = ServerRequestContext[Any, Any]


@dataclass(frozen=True)
class Resource:
    read: Callable[[Services], str]
    description: str
    mime_type: str = "text/markdown"
    scope: Scope | None = None


class Brief(Shape):
    product_brief: Annotated[str, Bound("product_brief_chars")] = ""


RESOURCES = {
    "voxwoven://docs/overview": Resource(
        lambda services: overview(services.settings), "What Antiphon and this endpoint do."
    ),
    "voxwoven://docs/integration-prompt": Resource(
        lambda services: integration_guide(services.settings), "How to add a voice agent to an application."
    ),
    "voxwoven://agent-schema": Resource(
        lambda services: serialize(agents.config_schema(services)),
        "The JSON Schema of an agent config.",
        "application/json",
        "agents:read",
    ),
}
PROMPT = types.Prompt(
    name="integrate_voxwoven",
    description="Add an Antiphon voice agent to the application in this repository.",
    arguments=[
        types.PromptArgument(name="productBrief", description="What the agent is for.", required=False)
    ],
)


def build_server(services: Services) -> Server[Any]:
    return Server(
        "antiphon",
        version=version("antiphon"),
        instructions=overview(services.settings),
        get_tool_input_schema=lambda name: None,  # no tool takes its arguments from headers
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        on_list_resources=_list_resources,
        on_read_resource=_read_resource,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
    )


def _services_and_caller(context: Context) -> tuple[Services, Caller]:
    assert context.request is not None
    return services_of(context.request), context.request.state.caller


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    services, caller = _services_and_caller(context)
    generator = schema_generator(services.limits)
    listed = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=tool.arguments.model_json_schema(schema_generator=generator),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.read_only, idempotent_hint=True, open_world_hint=False
            ),
        )
        for name, tool in TOOLS.items()
        if caller.has(tool.scope)
    ]
    return types.ListToolsResult(tools=listed)


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    services, caller = _services_and_caller(context)
    try:
        if (tool := TOOLS.get(params.name)) is None:
            raise InvalidInput("There is no such tool.")
        caller.require(tool.scope)
        reply = await tool.run(
            services, caller, parse(tool.arguments, params.arguments or {}, services.limits)
        )
    except AntiphonError as error:
        return _text_result(str(error), is_error=True)
    except Exception as error:  # the SDK would log its message
        log_unexpected(error)
        return _text_result("Internal error.", is_error=True)
    if isinstance(reply, str):
        return _text_result(reply)
    return _text_result(reply.model_dump_json(), structured_content=reply.model_dump(mode="json"))


def _text_result(text: str, **fields: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], **fields)


async def _list_resources(context: Context, params: object) -> types.ListResourcesResult:
    _, caller = _services_and_caller(context)
    listed = [
        types.Resource(
            uri=uri, name=uri.rpartition("/")[2], description=each.description, mime_type=each.mime_type
        )
        for uri, each in RESOURCES.items()
        if caller.has(each.scope)
    ]
    return types.ListResourcesResult(resources=listed)


async def _read_resource(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    services, caller = _services_and_caller(context)
    resource = RESOURCES.get(params.uri)
    if resource is None or not caller.has(resource.scope):
        raise MCPError(types.INVALID_PARAMS, "There is no such resource for this key.")
    text = types.TextResourceContents(
        uri=params.uri, mime_type=resource.mime_type, text=resource.read(services)
    )
    return types.ReadResourceResult(contents=[text])


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[PROMPT])


async def _get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    services, _ = _services_and_caller(context)
    if params.name != PROMPT.name:
        raise MCPError(types.INVALID_PARAMS, "There is no such prompt.")
    try:
        brief = parse(Brief, params.arguments or {}, services.limits).product_brief
    except InvalidInput as error:
        raise MCPError(types.INVALID_PARAMS, str(error)) from None
    text = (
        "Add an Antiphon voice agent to this application, following the guide below.\n\n"
        f"Product brief: {brief or 'none was given, so infer it from the repository.'}\n\n"
        + integration_guide(services.settings)
    )
    message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
    return types.GetPromptResult(description=PROMPT.description, messages=[message])
