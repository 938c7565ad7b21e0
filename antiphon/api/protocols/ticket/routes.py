from fastapi import APIRouter, WebSocket

from antiphon.api.protocols.ticket.connection import TicketConnection
from antiphon.api.state import services_of
from antiphon.control.calls import runner

router = APIRouter()


@router.websocket("/v1/conversation")
async def conversation(socket: WebSocket) -> None:
    with services_of(socket).speech_queue.busy():  # so that a drain also waits for a socket's ticket
        await socket.accept()
        await runner.run(TicketConnection(socket))
