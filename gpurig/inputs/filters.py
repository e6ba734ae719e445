"""The filters and tests that Ansible adds to Jinja2."""

import operator
import re
from collections.abc import Callable
from typing import Any

from gpurig.catalog.versions import numbers
from gpurig.planning.module import boolean

_COMPARISONS = {
    spelling: getattr(operator, name)
    for name, signs in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "== ="), ("ne", "!= <>"))
    for spelling in (name, *signs.split())
}


def _bool(value: Any) -> bool:
    return False if value is None or value == "" else boolean(value)


def _version(value: Any, other: Any, comparison: str = "eq") -> bool:
    if comparison not in _COMPARISONS:
        raise ValueError(f"'{comparison}' is none of {' '.join(_COMPARISONS)}")
    return bool(_COMPARISONS[comparison](numbers(str(value)), numbers(str(other))))


FILTERS: dict[str, Callable[..., Any]] = {"bool": _bool}
TESTS: dict[str, Callable[..., bool]] = {
    "version": _version,
    "match": lambda value, pattern: re.match(pattern, str(value)) is not None,
    "search": lambda value, pattern: re.search(pattern, str(value)) is not None,
}
