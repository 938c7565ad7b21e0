"""The HTTP, WebSocket and gRPC layer."""
