"""Which batch runs next, and on which lane."""
