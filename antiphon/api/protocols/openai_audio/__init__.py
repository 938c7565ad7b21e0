"""The audio and model routes of OpenAI's API, for clients that were written for it."""
