"""Starts the agent over a pipe: finds Python, passes sudo, and skips what login scripts print."""

import functools
import json
import re
import secrets
import shlex
import time
import zlib
from collections.abc import Callable
from importlib.resources import files

from gpurig.connections.pipe import Pipe
from gpurig.errors import GpurigError, TaskError

START_SECONDS = 120
PYTHONS = ("/usr/bin/python3", "python3", "/usr/libexec/platform-python", "python")

# One line without '!', since the login shell may be csh.
_BOOT = (
    "import json,os,sys,zlib;"
    'sys.version_info<(3,6) and sys.exit("gpurig-old-python="+sys.version.split()[0]);'
    "os.set_blocking(0,True);os.set_blocking(1,True);"
    'os.write(1,b"{marker}");'
    "s=json.loads(zlib.decompress(sys.stdin.buffer.read({size})).decode());"
    'exec(s["boot"]);boot(s)'
)

_NO_ROOT = "Without root, use --scope user or --prefix DIR."
_CAUSES = (
    ("gpurig-no-python", "Python was not found. Install Python 3.6 or newer, or set ansible_python_interpreter."),
    (r"gpurig-old-python=(\d\S*)", "Python {} is too old. Point ansible_python_interpreter at 3.6 or newer."),
    ("Unknown option: -I", "This host's Python is too old. Point ansible_python_interpreter at 3.6 or newer."),
    ("gpurig-no-sudo", f"This needs root, and sudo is not installed. Log in as root. {_NO_ROOT}"),
    ("must have a tty", "sudo insists on a terminal. Add `Defaults:USER !requiretty` with visudo, or log in as root."),
    (
        "password is required|authentication is required",
        f"sudo wants a password. Use --ask-become-pass, or set ansible_become_password. {_NO_ROOT}",
    ),
    ("not in the sudoers|not allowed to|may not run sudo", f"This user may not become root through sudo. {_NO_ROOT}"),
)


@functools.cache
def agent_payload() -> bytes:
    sources = {
        each.name.removesuffix(".py"): each.read_text(encoding="utf-8")
        for each in files("gpurig.agent").iterdir()
        if each.name.endswith(".py")
    }
    return zlib.compress(json.dumps(sources).encode())


class Launch:
    def __init__(self, payload: bytes, python: str | None, as_root: bool, password: Callable[[], str] | None) -> None:
        self._payload, self._python, self._as_root = payload, python, as_root
        self._password = password if as_root else None
        self._marker, self._prompt = (f"[gpurig-{secrets.token_hex(8)}]" for _ in range(2))

    @property
    def argv(self) -> list[str]:
        pythons = shlex.join([self._python] if self._python else PYTHONS)
        boot = _BOOT.format(marker=self._marker, size=len(self._payload))
        lines = [
            f'for p in {pythons}; do p=$(command -v "$p") && break; done',
            '[ -n "$p" ] || { echo gpurig-no-python >&2; exit 1; }',
            "u=$(id -u)",
            f'set -- "$p" -I -S -B -X utf8 -c {shlex.quote(boot)} "$u" "$PATH"',
        ]
        if self._as_root:
            mode = f'-S -p "{self._prompt}"' if self._password else "-n"
            lines += [
                '[ "$u" = 0 ] && exec "$@"',
                "command -v sudo >/dev/null || { echo gpurig-no-sudo >&2; exit 1; }",
                f'set -- sudo -H {mode} -- "$@"',
            ]
        return ["sh", "-c", "; ".join([*lines, 'exec "$@"'])]

    def start(self, pipe: Pipe) -> bytes:
        """Returns the first bytes that the agent sent."""
        if self._password is None:  # nothing else will read the input, so a round trip can be saved
            self._send(pipe, self._payload)
        rest = self._await_marker(pipe)
        if self._password is not None:
            self._send(pipe, self._payload)
        return rest

    def _await_marker(self, pipe: Pipe) -> bytes:
        output, answered, deadline = b"", False, time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            try:
                data = pipe.receive(0.05 if self._password else 1)
            except TimeoutError:
                data = None
            if data == b"":
                raise pipe.login_failure() or self._explain(output, bytes(pipe.stderr))
            output = output[-4096:] + (data or b"")
            _, marker, rest = output.partition(self._marker.encode())
            if marker:
                return rest
            # The prompt is counted, not sudo's words, which are translated; a second try could lock the account.
            prompts = pipe.stderr.count(self._prompt.encode())
            if prompts > 1:
                raise TaskError("sudo refused the password, which was tried once. Check it and run again.")
            if prompts and self._password and not answered:
                self._send(pipe, self._password().encode() + b"\n")
                answered, deadline = True, time.monotonic() + START_SECONDS
        raise TaskError(f"The agent did not start within {START_SECONDS} s. Does a login script wait for input?")

    @staticmethod
    def _send(pipe: Pipe, data: bytes) -> None:
        try:
            pipe.send(data, START_SECONDS)
        except OSError:
            return  # the program has ended; reading on finds out why

    def _explain(self, output: bytes, errors: bytes) -> GpurigError:
        text = errors.decode(errors="replace").replace(self._prompt, "")
        text = re.sub(r"-c '?import json,os.*", "...", text)  # sudo repeats the command that it refuses
        for pattern, message in _CAUSES:
            if match := re.search(pattern, text):
                return TaskError(message.format(*match.groups()))
        last_lines = (output.decode(errors="replace") + text).strip().splitlines()[-5:]
        return TaskError("The agent did not start. The host said: " + ("\n".join(last_lines) or "nothing."))
