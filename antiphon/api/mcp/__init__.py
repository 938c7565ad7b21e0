"""The developer MCP endpoint, through which a coding assistant reads the guide and manages agents."""
