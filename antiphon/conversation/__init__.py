"""One call for every protocol: listen, ask the LLM, run its tools, speak, remember. Start at `call.py`."""
