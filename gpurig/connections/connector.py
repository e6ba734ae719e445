"""Starts an agent on any target."""

import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpurig.connections import ssh_config
from gpurig.connections.launch import Launch, agent_payload
from gpurig.connections.pipe import Pipe, ProcessPipe
from gpurig.connections.target import Ask, Target, answer_from

if TYPE_CHECKING:
    from gpurig.connections.fabric_ssh import Dialer


class Connector:
    def __init__(self, ask: Ask | None = None) -> None:
        self._ask, self._payload = ask, agent_payload()
        self._dialer: Dialer | None = None
        self._starting_dialer = threading.Lock()

    def start_agent(self, target: Target, as_root: bool) -> tuple[Pipe, bytes]:
        """The pipe, and what the agent has already sent on it."""
        python = target.python or (sys.executable if target.transport == "local" else None)
        password = answer_from(target.become_password, self._ask, "sudo password: ")
        launch = Launch(self._payload, python, as_root, password)
        pipe = self._start(target, launch.argv)
        try:
            return pipe, launch.start(pipe)
        except BaseException:
            pipe.close()
            raise

    def close(self) -> None:
        if self._dialer is not None:
            self._dialer.close()

    def _start(self, target: Target, argv: Sequence[str]) -> Pipe:
        # The SSH clients are imported late: a local run needs neither, and a bundle has no Fabric.
        if target.transport == "local":
            return ProcessPipe(argv)
        if target.transport == "openssh":
            from gpurig.connections.openssh import OpenSshPipe

            return OpenSshPipe(target, argv, self._ask)
        hop = ssh_config.resolve(target)  # runs in a process of its own while another thread imports Fabric
        with self._starting_dialer:
            from gpurig.connections.fabric_ssh import Dialer

            self._dialer = self._dialer or Dialer(self._ask)
        return self._dialer.start(target, hop, argv)
