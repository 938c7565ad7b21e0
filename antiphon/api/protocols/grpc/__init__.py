"""The public gRPC API that antiphon.proto describes."""
