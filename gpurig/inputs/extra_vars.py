"""The -e flag: `name=value` pairs, a YAML or JSON mapping, or `@FILE`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from gpurig.errors import InputError, Place, Problems
from gpurig.inputs import document
from gpurig.inputs.document import Map
from gpurig.inputs.inventory_files import load_variables

_PLACE = Place("-e")


def load_extra_vars(given: Sequence[str], problems: Problems) -> Map:
    variables = Map(_PLACE)
    for text in given:
        with problems.collecting():
            variables.absorb(_read(text.strip()))
    return variables


def _read(text: str) -> Map:
    if text.startswith("@"):
        return load_variables(Path(text[1:]).expanduser())
    if text.startswith("{"):
        found: Map = document.parse(text, "-e")
        return found
    variables = Map(_PLACE)
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError.at(_PLACE, "A quote is never closed. Close it.") from None
    for word in words:
        if not re.match(r"[^\W\d]\w*=", word):
            raise InputError.at(_PLACE, "It takes name=value, JSON or @FILE. Quote spaces twice: -e 'a=\"b c\"'.")
        name, _, value = word.partition("=")
        variables.put(name, value, _PLACE)
    return variables
