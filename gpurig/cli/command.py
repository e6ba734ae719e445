"""An Invoke task whose flags are declared, not guessed from a signature."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from gpurig.errors import InputError, Place, Problem

Values = SimpleNamespace


@dataclass(frozen=True)
class Flag:
    name: str
    help: str
    kind: Literal["value", "switch", "repeatable", "positional"] = "value"
    short: str | None = None

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")

    @property
    def spellings(self) -> tuple[str, ...]:
        return (f"--{self.name}", *([f"-{self.short}"] if self.short else []))

    def argument(self) -> Argument:
        return Argument(
            names=(self.name, *filter(None, [self.short])),
            kind={"switch": bool, "repeatable": list}.get(self.kind, str),
            default=False if self.kind == "switch" else None,
            help=self.help,
            positional=self.kind == "positional",
            attr_name=self.attribute if "-" in self.name else None,
        )


class Command(Task[Callable[..., None]]):
    def __init__(self, function: Callable[[Values], int], flags: Sequence[Flag]) -> None:
        self.flags, self._function = tuple(flags), function

        def body(context: Context, **given: Any) -> None:
            if code := self._run(context, given):
                raise Exit(code=code)

        body.__name__, body.__doc__ = function.__name__, function.__doc__
        super().__init__(body, positional=[])

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [flag.argument() for flag in self.flags]

    def _run(self, context: Context, given: dict[str, Any]) -> int:
        values = Values(**{flag.attribute: flag.argument().value for flag in self.flags} | given)
        values.check = getattr(values, "check", False) or context.config.run.dry
        sys.dont_write_bytecode = False  # Invoke turns this on, which makes every late import slow
        try:
            self._refuse_swallowed_flags(values)
            return self._function(values)
        except InputError as error:
            return refuse(error.problems, getattr(values, "json", False))
        except KeyboardInterrupt:
            print("\nInterrupted.", file=sys.stderr)
            return 130
        except BrokenPipeError:  # as in `gpurig inventory | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141

    def _refuse_swallowed_flags(self, values: Values) -> None:
        """Invoke gives `--prefix --dry` to --prefix as its value, and would run for real."""
        for flag in self.flags:
            given = getattr(values, flag.attribute)
            if not all(
                is_value(each) for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)
            ):
                raise InputError.at(Place(flag.spellings[0]), "It needs a value.")


def is_value(word: str) -> bool:
    return bool(word.strip()) and (word == "-" or not word.startswith("-"))


def command(*flags: Flag) -> Callable[[Callable[[Values], int]], Command]:
    return lambda function: Command(function, flags)


def refuse(problems: Sequence[Problem], as_json: bool) -> int:
    from gpurig.report import documents, summary

    summary.show_problems(sys.stderr, problems, "error")
    if as_json:
        documents.write(sys.stdout, documents.of_problems(problems))
    return 1
