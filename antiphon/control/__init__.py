"""The store, and what it governs: projects, keys, agents, sessions, quotas and usage."""
