import json

from hypothesis import given
from hypothesis import strategies as st
from starlette.websockets import WebSocket

from antiphon.api.protocols.handsfree import frames
from antiphon.control.limits import Limits
from antiphon.control.shapes import replace_lone_surrogates


async def test_half_an_emoji_does_not_drop_a_context():
    sent = [{"type": "context", "variables": {"title": "Sale \ud83d", "page": "/shoes"}}, {"type": "stop"}]
    events = iter(
        [{"type": "websocket.connect"}, *({"type": "websocket.receive", "text": json.dumps(f)} for f in sent)]
    )

    async def receive():
        return next(events)

    socket = WebSocket({"type": "websocket"}, receive, None)
    await socket.receive()
    reader = frames.Reader(socket, Limits())
    assert [frame async for frame in reader] == []
    assert reader.variables == {"title": "Sale \ufffd", "page": "/shoes"}


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", "é", "\ud7ff", '"'])).map("".join))
def test_only_lone_surrogates_are_replaced(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(replace_lone_surrogates(json.dumps(text).encode())) == expected
