"""Runs a program (`command`) or a line of shell (`shell`). Neither can be undone."""

import posixpath
import shlex
from dataclasses import dataclass

from gpurig.planning.changes import Plan, Program, Run
from gpurig.planning.host import Host
from gpurig.planning.module import BadArgument, Module, line, list_of, parameter, text
from gpurig.planning.view import Look, escape


@dataclass(frozen=True)
class Invocation:
    cmd: str | None = parameter(text, "What to run.")
    chdir: str | None = parameter(line, "The folder to run it in.")
    creates: str | None = parameter(line, "A path or pattern; if it exists, nothing is run.")
    removes: str | None = parameter(line, "A path or pattern; unless it exists, nothing is run.")

    def pattern(self, path: str, host: Host) -> str:
        if path.startswith("~"):
            return host.absolute(path)
        return posixpath.join(escape(host.absolute(self.chdir or ".")), path)


@dataclass(frozen=True)
class Command(Invocation):
    argv: tuple[str, ...] = parameter(list_of(text), "The program and its arguments, instead of `cmd`.", ())

    def __post_init__(self) -> None:
        try:
            words = shlex.split(self.cmd or "")
        except ValueError:
            raise BadArgument("cmd", "has a quote that is never closed.") from None
        if bool(words) == bool(self.argv):
            raise BadArgument("cmd", "or argv is needed, and only one of them.")
        object.__setattr__(self, "argv", self.argv or tuple(words))


@dataclass(frozen=True)
class Shell(Invocation):
    executable: str = parameter(line, "The shell.", "/bin/sh")

    def __post_init__(self) -> None:
        if not self.cmd:
            raise BadArgument("cmd", "is needed.")

    @property
    def argv(self) -> tuple[str, ...]:
        return (self.executable, "-c", str(self.cmd))


def plan(arguments: Command | Shell, host: Host) -> Plan:
    if arguments.creates and host.view.glob(arguments.pattern(arguments.creates, host)):
        return
    if arguments.removes and not host.view.glob(arguments.pattern(arguments.removes, host)):
        return
    yield Run(Program(arguments.argv, host.absolute(arguments.chdir) if arguments.chdir else None), arguments.cmd)


def hints(arguments: Command | Shell, host: Host) -> list[Look]:
    return [
        Look(arguments.pattern(path, host), pattern=True) for path in (arguments.creates, arguments.removes) if path
    ]


COMMAND = Module("command", Command, plan, hints, free_form="cmd")
SHELL = Module("shell", Shell, plan, hints, free_form="cmd")
