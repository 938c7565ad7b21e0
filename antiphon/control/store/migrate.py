"""Bringing a database up to this release's schema."""

import contextlib
import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import exc

from antiphon.control.store.database import Store, lock
from antiphon.errors import Unavailable


def migrate(store: Store) -> None:
    """All or nothing, and safe while other replicas do the same."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        if store.is_sqlite:
            _use_write_ahead_log(store.url.database or "")
        with store.transaction() as db:
            lock(db, "schema")
            config.attributes["connection"] = db
            command.upgrade(config, "head")
    except (exc.DBAPIError, sqlite3.Error) as error:
        raise Unavailable(f"Cannot use the database {store.url}: {getattr(error, 'orig', error)}") from None
    except CommandError as error:
        raise Unavailable(f"The database {store.url} is from a later release of Antiphon: {error}") from None


def _use_write_ahead_log(path: str) -> None:
    # SQLite fails rather than waits when two processes change the mode at once.
    with FileLock(f"{path}.lock"), contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
