"""Everything that workers and replicas share, on SQLite or PostgreSQL.

Each module holds plain functions of a connection. `Store.read` runs one, and `Store.write` runs one as a
transaction. Times are Unix seconds.
"""
