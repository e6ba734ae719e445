"""Runs a program and passes its output on while it runs."""

import codecs
import contextlib
import os
import selectors
import signal
import subprocess
import time
from typing import Callable, List, Optional

from . import system
from .wire import Message, Refused

KEPT_OUTPUT = 4 << 20


def run(request: Message, tell: Optional[Callable[[str], None]] = None) -> Message:
    environment = dict(os.environ, **request.get("environment", {}))
    try:
        process = subprocess.Popen(
            request["argv"],
            cwd=request.get("directory"),
            env={name: value for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise Refused("Cannot run {}: {}.".format(error.filename or request["argv"][0], error.strerror)) from None
    with process:
        stdout, stderr = _collect(process, request.get("timeout"), tell)
    return {"code": process.returncode, "stdout": stdout, "stderr": stderr}


def refresh_loader() -> None:
    result = run({"argv": system.loader_refresh_command(), "timeout": 300})
    if result["code"]:
        raise Refused("ldconfig failed: " + result["stderr"].strip()[-500:])


def _collect(
    process: "subprocess.Popen[bytes]", timeout: Optional[float], tell: Optional[Callable[[str], None]]
) -> List[str]:
    started = time.monotonic()
    kept = [bytearray(), bytearray()]
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in zip((process.stdout, process.stderr), kept):
            assert pipe is not None
            decoder = codecs.getincrementaldecoder(system.ENCODING)("surrogateescape")
            selector.register(pipe, selectors.EVENT_READ, (buffer, decoder))
        # A daemon that the program started may hold the pipes for ever, so its own end is what counts.
        ended = False
        while not ended:
            ended = process.poll() is not None
            if not selector.get_map():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            for key, _ in selector.select(0 if ended else 0.2) if selector.get_map() else []:
                buffer, decoder = key.data
                data = os.read(key.fd, 1 << 20)
                buffer += data
                del buffer[:-KEPT_OUTPUT]
                if not data:
                    selector.unregister(key.fileobj)
                elif tell:
                    tell(decoder.decode(data))
            if timeout and not ended and time.monotonic() - started > timeout:
                os.killpg(process.pid, signal.SIGKILL)
                raise Refused("The program was stopped after {:g} s.".format(timeout))
    return [buffer.decode(system.ENCODING, "surrogateescape") for buffer in kept]
