"""Turns a task into typed arguments for one host."""

from typing import Any

from gpurig.errors import InputError, Place
from gpurig.inputs.playbook import Task
from gpurig.inputs.variables import UndefinedVariable, Variables
from gpurig.planning.module import BadArgument


def applies(task: Task, variables: Variables) -> bool:
    return all(variables.holds(condition, place) for condition, place in task.conditions)


def bind(task: Task, variables: Variables) -> Any:
    """An instance of the module's arguments class. Raises InputError with every mistake, or NotKnownYet."""
    mistakes: list[InputError] = []
    values, parameters = {}, task.module.parameters
    for name, written, place in task.arguments.located():
        try:
            if (value := variables.render(written, place)) is not None:
                values[name] = parameters[name].metadata["convert"](value)
        except InputError as error:
            mistakes.append(error)
        except ValueError as error:
            mistakes.append(_mistake(task, variables, name, str(error)))
    if mistakes:
        kind = UndefinedVariable if all(isinstance(each, UndefinedVariable) for each in mistakes) else InputError
        raise kind(*(problem for each in mistakes for problem in each.problems))
    try:
        return task.module.arguments(**values)
    except BadArgument as error:
        raise _mistake(task, variables, error.name, str(error)) if task.is_whole else InputError() from None


def place_of(task: Task, variables: Variables, name: str) -> Place:
    return variables.origin(task.arguments.get(name), task.arguments.places.get(name, task.place))


def _mistake(task: Task, variables: Variables, name: str, problem: str) -> InputError:
    place = place_of(task, variables, name)
    subject = "It" if place.source.startswith("--") else f"{task.module.name}: {name}"
    return InputError.at(place, f"{subject} {problem}")
