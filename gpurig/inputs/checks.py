"""The everyday tests that Ansible adds to Jinja2."""

import operator as operators
from collections.abc import Callable
from typing import Any

from gpurig.catalog.versions import numbers
from gpurig.inputs.filters import pattern, strict

_COMPARISONS = {
    spelling: getattr(operators, name)
    for name, signs in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "== ="), ("ne", "!= <>"))
    for spelling in (name, *signs.split())
}


def _version(value: Any, version: Any, operator: str = "eq") -> bool:
    if operator not in _COMPARISONS:
        raise ValueError(f"'{operator}' is none of {' '.join(_COMPARISONS)}")
    for each in (value, version):
        if not numbers(str(each)):
            raise ValueError(f"'{each}' is not a version")
    return bool(_COMPARISONS[operator](numbers(str(value)), numbers(str(version))))


def _outcome(key: str, wanted: bool = True) -> Callable[[Any], bool]:
    def test(result: Any) -> bool:
        if not isinstance(result, dict):
            raise ValueError(f"only a registered result can be tested for '{key}'")
        return bool(result.get(key)) == wanted

    return test


def _search(value: Any, expression: str, **flags: bool) -> bool:
    return pattern(expression, **flags).search(str(value)) is not None


_TESTS: dict[str, Callable[..., bool]] = {
    "all": all,
    "any": any,
    "changed": _outcome("changed"),
    "contains": lambda values, value: value in values,
    "failed": _outcome("failed"),
    "falsy": operators.not_,
    "match": lambda value, expression, **flags: pattern(expression, **flags).match(str(value)) is not None,
    "regex": _search,
    "search": _search,
    "skipped": _outcome("skipped"),
    "subset": lambda one, other: all(each in other for each in one),
    "succeeded": _outcome("failed", False),
    "success": _outcome("failed", False),
    "superset": lambda one, other: all(each in one for each in other),
    "truthy": bool,
    "version": _version,
}
TESTS = {name: strict(function) for name, function in _TESTS.items()}
