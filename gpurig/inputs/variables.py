"""One host's variables. Only text from the user's own files is rendered; facts and flags stay as they are."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gpurig.errors import InputError, Place, nearest
from gpurig.inputs.document import Map, Verbatim
from gpurig.inputs.facts import FACT_NAMES

DEEPEST_REFERENCE = 40

Facts = Callable[[], Mapping[str, Any]]


class NotKnownYet(Exception):
    """The value depends on the host, which has not been reached."""


class UndefinedVariable(InputError):
    pass


def is_template(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, Verbatim) and ("{{" in value or "{%" in value)


class Variables:
    def __init__(self, written: Map, given: Mapping[str, Any], facts: Facts | None = None) -> None:
        self.written, self._given, self._facts = written, given, facts
        self._resolving: list[str] = []

    def knowing(self, facts: Facts) -> "Variables":
        return Variables(self.written, self._given, facts)

    def get(self, name: str) -> Any:
        """The rendered value of a variable that is known to be written."""
        place = self.written.places[name]
        if name in self._resolving or len(self._resolving) > DEEPEST_REFERENCE:
            raise InputError.at(place, f"'{name}' is defined through itself: {' -> '.join([*self._resolving, name])}.")
        self._resolving.append(name)
        try:
            return self.render(self.written[name], place)
        finally:
            self._resolving.pop()

    def render(self, value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            places = value.places if isinstance(value, Map) else {}
            return {key: self.render(each, places.get(key, place)) for key, each in value.items()}
        if isinstance(value, list):
            return [self.render(each, place) for each in value]
        return self._evaluate(value, place) if is_template(value) else value

    def holds(self, condition: Any, place: Place) -> bool:
        result = condition if isinstance(condition, bool) else self._evaluate(as_template(condition), place)
        if not isinstance(result, bool):
            raise InputError.at(place, f"`{condition}` is not true or false. Add `| bool`, or compare it to something.")
        return result

    def origin(self, value: Any, place: Place) -> Place:
        """Where a value was really typed: that of `{{ name }}` is where the variable is set."""
        if not is_template(value):
            return place
        from gpurig.inputs.templating import compile_template

        compiled = compile_template(value)
        names = [name for name in compiled.names if name in self.written]
        return self.written.places[names[0]] if compiled.is_expression and len(names) == 1 else place

    def _evaluate(self, text: str, place: Place) -> Any:
        import jinja2

        from gpurig.inputs.templating import Undefined, compile_template

        check_syntax(text, place)
        compiled, values = compile_template(text), {}
        for name in compiled.names:
            try:
                values[name] = self._look_up(name)
            except KeyError:
                continue
            except UndefinedVariable as error:  # `default` and `is defined` may yet deal with it
                values[name] = Undefined(
                    hint=f"{error.problems[0].text.rstrip('.')} (in '{name}', {error.problems[0].place})"
                )
        try:
            return compiled.evaluate(values)
        except jinja2.UndefinedError as error:
            missing = re.fullmatch(r"'(\w+)' is undefined", str(error))
            known = [*self.written, *self._given, *FACT_NAMES]
            remedy = (nearest(missing[1], known) or " Set it, or give it a default.") if missing else ""
            raise UndefinedVariable.at(place, f"{error}.{remedy}") from None
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError, ValueError, re.error) as error:
            raise InputError.at(place, f"The template cannot be worked out: {str(error).rstrip('.')}.") from None

    def _look_up(self, name: str) -> Any:
        if name in self._given:
            return self._given[name]
        if name in self.written:
            return self.get(name)
        if name not in FACT_NAMES:
            raise KeyError(name)
        if self._facts is None:
            raise NotKnownYet
        return self._facts()[name]


def as_template(condition: Any) -> str:
    text = str(condition).strip()
    return text if text.startswith("{{") and text.endswith("}}") else f"{{{{ {text} }}}}"


def check_syntax(value: Any, place: Place) -> None:
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        check_syntax(each, place)
    if not is_template(value):
        return
    import jinja2

    from gpurig.inputs.templating import compile_template

    try:
        compile_template(value)
    except jinja2.TemplateSyntaxError as error:
        raise InputError.at(place, f"The template is wrong: {str(error.message).rstrip('.')}.") from None
    except RecursionError:
        raise InputError.at(place, "The template nests too deeply.") from None
