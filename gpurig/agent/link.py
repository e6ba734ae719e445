"""The agent's end of a byte pipe."""

import contextlib
import os
import threading
from typing import Iterator, Union

from . import wire
from .system import ENCODING


class Link:
    """Reads without a buffer, so that forked workers can take turns on the same pipe."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def receive(self) -> Union[wire.Message, bytes]:
        return wire.unpack(self._read_exactly, ENCODING)

    def send(self, content: Union[wire.Message, bytes]) -> None:
        rest = memoryview(wire.pack(content, ENCODING))
        with self._sending:
            while rest:
                rest = rest[os.write(self._outgoing, rest) :]

    def tell(self, **event: object) -> None:
        """Send news that the work does not depend on: a change in hand is finished even if nobody listens."""
        with contextlib.suppress(OSError):
            self.send(event)

    @contextlib.contextmanager
    def beating(self) -> Iterator[None]:
        """Let the controller tell a busy agent from a dead link."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(wire.HEARTBEAT_SECONDS):
                self.tell(event="alive")

        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()

    def _read_exactly(self, size: int) -> bytes:
        parts = []
        while size:
            part = os.read(self._incoming, min(size, 1 << 20))
            if not part:
                raise EOFError()
            parts.append(part)
            size -= len(part)
        return b"".join(parts)
