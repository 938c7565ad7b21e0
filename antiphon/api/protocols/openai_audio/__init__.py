"""The audio and model routes of OpenAI's API, for clients that were written for it."""

from antiphon.api.protocols.openai_audio.routes import router

__all__ = ["router"]
