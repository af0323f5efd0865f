"""uvicorn's WebSocket, fitted to a link that carries a small message at each step."""

from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.protocol import State

MORE_FOLLOWS = "more_follows"

_SMALL_BYTES, _MOST_UNREAD = 4096, 16


class LinkSocket(WebSocketsSansIOProtocol):
    def start_keepalive(self) -> None:
        """The handshake is over, and its headers would be kept for as long as the link."""
        super().start_keepalive()
        self.request.headers.clear()
        self.response.headers.clear()

    async def send(self, message: Any) -> None:
        """One marked `MORE_FOLLOWS` shares a write with the next."""
        if message.get(MORE_FOLLOWS) and self.writable.is_set() and self.conn.state is State.OPEN:
            self.conn.send_binary(message["bytes"])
        else:
            await super().send(message)

    def send_receive_event_to_app(self) -> None:
        """uvicorn stops reading after every message, which costs two system calls."""
        frames, is_open = self.frames, not self.close_sent
        is_small = len(frames) == 1 and len(frames[0]) <= _SMALL_BYTES
        is_usual = is_open and is_small and self.curr_msg_data_type == "bytes"
        if is_usual and self.queue.qsize() < _MOST_UNREAD:
            self.frames = []
            self.queue.put_nowait({"type": "websocket.receive", "bytes": frames[0]})
        else:
            super().send_receive_event_to_app()
