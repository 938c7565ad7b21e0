"""One turn loop for every protocol: listen, ask the LLM, run its tools, speak, remember."""

from antiphon.conversation.agent import Agent, Guard, Tool, ToolRequest, Voicing
from antiphon.conversation.conversation import Conversation

__all__ = ["Agent", "Conversation", "Guard", "Tool", "ToolRequest", "Voicing"]
