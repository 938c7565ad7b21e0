"""The /v1/conversation socket, which a ticket opens."""
