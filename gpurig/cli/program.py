"""The `gpurig` program."""

import atexit
import gc
import sys
from collections.abc import Sequence

from invoke.collection import Collection
from invoke.config import Config
from invoke.program import Program

from gpurig import __version__
from gpurig.cli.command import refuse
from gpurig.cli.commands import COMMANDS
from gpurig.cli.guard import guard
from gpurig.errors import Place, Problem, nearest


class _Config(Config):
    prefix = "gpurig"  # so that settings meant for `invoke` do not apply


def _run(arguments: Sequence[str], binary: str = "gpurig") -> None:
    program = Program(__version__, Collection(*COMMANDS.values()), "gpurig", binary, config_class=_Config)
    program.run([binary, *arguments])


def check_command_line(binary: str, namespace: str | None = None) -> None:
    """For a tasks.py that holds gpurig's commands. It exits after a mistake or --help."""
    start = f"{namespace}." if namespace else ""
    if wants_help := guard(sys.argv, {start + name: command for name, command in COMMANDS.items()}):
        _run(["--help", wants_help.removeprefix(start)], binary)
        sys.exit(0)


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collections are a tenth of a short run, and free nothing that matters
    check_command_line("gpurig")
    first = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if not first.startswith("-") and first not in COMMANDS:
        problem = Problem(Place(first), f"There is no such command.{nearest(first, COMMANDS, 'There are')}")
        sys.exit(refuse([problem], "--json" in sys.argv))
    _run(sys.argv[1:] or ["--help"])
