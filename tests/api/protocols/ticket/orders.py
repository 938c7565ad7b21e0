"""An agent that looks orders up, and an LLM that uses its tool."""

from antiphon.bench.scripted_llm import CallTool
from tests.conversation.support import tool_results

LOOKUP = CallTool("lookup_order", {"orderId": "A-17"}, "call")


def order_agent(execution):
    parameters = {
        "type": "object",
        "properties": {"orderId": {"type": "string", "minLength": 1, "maxLength": 80}},
        "required": ["orderId"],
        "additionalProperties": False,
    }
    function = {
        "name": "lookup_order",
        "description": "Finds one of the caller's orders.",
        "parameters": parameters,
    }
    guard = {
        "phrases": ["your order is"],
        "requiresSuccessfulTools": ["lookup_order"],
        "retryInstruction": "Check.",
    }
    return {
        "instructions": "Help with orders.",
        "tools": [{"type": "function", "function": function, "execution": execution, "readOnly": True}],
        "answerGuards": [guard],
    }


def look_up_then_report(request):
    if request["messages"][-1]["role"] != "tool":
        return [LOOKUP]
    status = tool_results(request)["call"].get("status")
    return [f"Your order is {status}." if status else "Sorry."]


def last_result(llm):
    return tool_results(llm.requests[-1])["call"]
