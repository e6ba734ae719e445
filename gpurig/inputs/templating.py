"""Compiles the Jinja2 in users' files, sandboxed. Imported only when a value holds a template."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from gpurig.inputs.filters import FILTERS, TESTS


class Undefined(jinja2.StrictUndefined, jinja2.ChainableUndefined):
    """Fails inside a printed list too, and lets `a.b | default(1)` work without `a`."""

    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error


def _printable(value: Any) -> Any:
    if value is None:
        raise jinja2.TemplateRuntimeError("a value in the text is null")
    return value


_environment = ImmutableSandboxedEnvironment(
    undefined=Undefined, keep_trailing_newline=True, trim_blocks=True, finalize=_printable
)
_environment.filters.update(FILTERS)
_environment.tests.update(TESTS)


@dataclass(frozen=True)
class Compiled:
    template: jinja2.Template
    names: tuple[str, ...]
    is_expression: bool  # a lone {{ }} keeps the type of its value

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        if not self.is_expression:
            return self.template.render(values)
        return _defined(vars(self.template.make_module(dict(values)))["result"])


@functools.lru_cache(maxsize=4096)
def compile_template(text: str) -> Compiled:
    tree = _environment.parse(text)
    undeclared = meta.find_undeclared_variables(tree)
    names = tuple(dict.fromkeys(node.name for node in tree.find_all(nodes.Name) if node.name in undeclared))
    parts = tree.body[0].nodes if len(tree.body) == 1 and isinstance(tree.body[0], nodes.Output) else []
    is_expression = len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData)
    if is_expression:
        tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), parts[0], lineno=1)], lineno=1)
    return Compiled(_environment.from_string(tree), names, is_expression)


def _defined(value: Any) -> Any:
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return {key: _defined(each) for key, each in value.items()}
    if isinstance(value, str | bytes) or not hasattr(value, "__iter__"):
        return value
    return [_defined(each) for each in value]
