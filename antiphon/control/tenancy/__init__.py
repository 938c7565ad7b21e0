"""Projects and their keys and secrets: who is calling, and what they may do."""
