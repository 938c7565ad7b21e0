"""Application tool calls that wait for a result, which any worker may be given."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from antiphon.control.errors import Conflict, Forbidden, NotFound
from antiphon.control.store.tables import sessions, tool_calls


def add(db: Connection, session_id: str, call_id: str, name: str, args: object, expires_at: float) -> None:
    call = {"id": call_id, "session_id": session_id, "name": name, "args": args, "expires_at": expires_at}
    db.execute(insert(tool_calls), call)


def get_owned(db: Connection, project_id: str, call_id: str, subject: str) -> Row[Any]:
    query = select(tool_calls, sessions.c.subject).join_from(tool_calls, sessions)
    pending = (tool_calls.c.expires_at > time.time()) & sessions.c.ended_at.is_(None)
    call = db.execute(
        query.where(tool_calls.c.id == call_id, sessions.c.project_id == project_id, pending)
    ).first()
    if call is None:
        raise NotFound("There is no such tool call. It may have expired or been cancelled.")
    if call.subject != subject:
        raise Forbidden("subject: the tool call belongs to another subject.")
    return call


def submit(
    db: Connection, project_id: str, call_id: str, subject: str, result: dict[str, Any], receipt: str
) -> str:
    """The first result stands, and the same result again gets the same receipt."""
    unanswered = (tool_calls.c.id == call_id) & tool_calls.c.receipt.is_(None)
    db.execute(update(tool_calls).where(unanswered).values(result=result, receipt=receipt))
    call = get_owned(db, project_id, call_id, subject)  # a refusal rolls the update back
    # Compared as JSON, since Python holds 1 equal to true.
    if json.dumps(call.result, sort_keys=True) != json.dumps(result, sort_keys=True):
        raise Conflict("A different result was already submitted for this tool call.")
    return call.receipt


def answered(db: Connection, session_id: str) -> Sequence[Row[Any]]:
    query = select(*tool_calls.c["id", "receipt", "result"]).where(tool_calls.c.session_id == session_id)
    return db.execute(
        query.where(tool_calls.c.receipt.is_not(None), tool_calls.c.expires_at > time.time())
    ).all()


def remove(db: Connection, call_id: str) -> None:
    db.execute(delete(tool_calls).where(tool_calls.c.id == call_id))
