"""How work in hand is told to whoever shows it, and how it is asked to stop."""

import threading
from collections.abc import Sequence

from gpurig.errors import GpurigError


class Interrupted(GpurigError):
    """Not a TaskError, which modules may take for an answer, as that a file cannot be read."""

    def __init__(self) -> None:
        super().__init__("Interrupted. No change was left half made; run the same command to finish.")


class Progress:
    """Shows nothing. `who` is a host's name, or CONTROLLER for what is done once for all hosts."""

    CONTROLLER = "(controller)"

    def __init__(self) -> None:
        self.stopping = threading.Event()

    def check(self) -> None:
        if self.stopping.is_set():
            raise Interrupted

    def expect(self, hosts: Sequence[str]) -> None:
        """Work on these begins."""

    def step(self, who: str, text: str) -> None:
        """Something has begun."""

    def transfer(self, who: str, label: str, done: int, total: int | None) -> None:
        """Bytes have moved."""

    def output(self, who: str, line: str) -> None:
        """A program has printed a line."""

    def finish(self, who: str, status: str | None = None) -> None:
        """Nothing more will come, unless another play does."""
