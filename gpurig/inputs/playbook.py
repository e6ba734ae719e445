"""Reads a playbook. A word outside the supported subset of Ansible is refused, never ignored."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpurig.errors import InputError, Place, Problems, nearest
from gpurig.inputs import document
from gpurig.inputs.document import Items, Map
from gpurig.inputs.variables import as_template, check_syntax
from gpurig.modules import MODULES
from gpurig.planning.module import Module
from gpurig.resources import shipped_playbooks

_SHARED_KEYWORDS = ("name", "become", "become_user", "vars")
PLAY_KEYWORDS = (*_SHARED_KEYWORDS, "hosts", "gather_facts", "tasks")
TASK_KEYWORDS = (*_SHARED_KEYWORDS, "when")


@dataclass(frozen=True)
class Task:
    name: str
    place: Place
    module: Module[Any]
    arguments: Map
    is_whole: bool  # false if a parameter was refused, which must not be reported again as missing
    conditions: tuple[tuple[Any, Place], ...]
    keywords: Map


@dataclass(frozen=True)
class Play:
    pattern: str
    keywords: Map
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class Playbook:
    plays: tuple[Play, ...]
    folder: Path | None  # None for a shipped one, whose relative paths start from the current folder


def load_playbook(name: str, problems: Problems) -> Playbook:
    path, shipped = Path(name).expanduser(), shipped_playbooks()
    if not path.is_file() and name in shipped:
        return load_shipped(name, problems)
    if not path.exists() and not path.suffix and (hint := nearest(name, shipped)):
        problems.add(Place(name), f"There is no such file or shipped playbook.{hint}")
        return Playbook((), None)
    with problems.collecting():
        return Playbook(_plays(document.load(path), str(path), problems), path.parent)
    return Playbook((), path.parent)


def load_shipped(name: str, problems: Problems) -> Playbook:
    source = f"playbooks/{name}.yml"
    return Playbook(_plays(document.parse(shipped_playbooks()[name], source), source, problems), None)


def _plays(tree: Any, source: str, problems: Problems) -> tuple[Play, ...]:
    if not isinstance(tree, Items) or not tree:
        raise InputError.at(Place(source, 1), "A playbook is a list of plays, each starting with `- hosts:`.")
    plays = []
    for body, place in tree.located():
        with problems.collecting():
            plays.append(_play(body, place, problems))
    return tuple(plays)


def _play(body: Any, place: Place, problems: Problems) -> Play:
    if not isinstance(body, Map):
        raise InputError.at(place, "A play is a mapping with hosts: and tasks:.")
    for key, _, here in body.located():
        if key in MODULES:
            problems.add(here, f"'{key}' is a module. Put it under tasks:.")
        elif key not in PLAY_KEYWORDS:
            problems.add(here, _unknown("A play", key, PLAY_KEYWORDS))
    _check_shared_keywords(body, problems)
    listed = body.get("tasks") or Items()
    tasks = []
    if not isinstance(listed, Items):
        problems.add(body.places["tasks"], "tasks: must be a list. Start each task with `- `.")
        listed = Items()
    for item, here in listed.located():
        with problems.collecting():
            tasks.append(_task(item, here, problems))
    hosts = body.get("hosts")
    if not hosts or isinstance(hosts, dict | bool):
        raise InputError.at(body.places.get("hosts", place), "This play needs hosts:, with `all`, a group or a host.")
    return Play(",".join(map(str, hosts)) if isinstance(hosts, list) else str(hosts), body, tuple(tasks))


def _task(body: Any, place: Place, problems: Problems) -> Task:
    if not isinstance(body, Map):
        raise InputError.at(place, "A task is a mapping, such as `- cuda: {version: '12.4'}`.")
    modules = [key for key in body if key.removeprefix("ansible.builtin.") in MODULES]
    strangers = [key for key in body if key not in (*modules, *TASK_KEYWORDS)]
    for key in strangers:
        if modules and key in MODULES[modules[0].removeprefix("ansible.builtin.")].parameters:
            problems.add(body.places[key], f"'{key}' is a parameter of {modules[0]}. Indent it under that line.")
        else:
            problems.add(body.places[key], _unknown("A task", key, [*TASK_KEYWORDS, *([] if modules else MODULES)]))
    _check_shared_keywords(body, problems)
    if len(modules) > 1:
        raise InputError.at(place, f"This task has several modules: {', '.join(modules)}. Start each with `- `.")
    if not modules:
        raise InputError() if strangers else InputError.at(place, f"This task needs a module: {', '.join(MODULES)}.")
    module, here = MODULES[modules[0].removeprefix("ansible.builtin.")], body.places[modules[0]]
    conditions = _conditions(body)
    for condition, condition_place in conditions:
        with problems.collecting():
            check_syntax(as_template(condition), condition_place)
    arguments, is_whole = _arguments(module, body[modules[0]], here, problems)
    return Task(str(body.get("name") or module.name), here, module, arguments, is_whole, conditions, body)


def _conditions(body: Map) -> tuple[tuple[Any, Place], ...]:
    if isinstance(body.get("when"), Items):
        return tuple(body["when"].located())
    return ((body["when"], body.places["when"]),) if "when" in body else ()


def _arguments(module: Module[Any], given: Any, place: Place, problems: Problems) -> tuple[Map, bool]:
    arguments, parameters = Map(place), module.parameters
    if module.free_form and not isinstance(given, Map | None):
        given, text = Map(place), given
        given.put(module.free_form, text, place)
    if not isinstance(given, Map | None):
        raise InputError.at(place, f"{module.name} takes `name: value` lines: {', '.join(parameters)}.")
    for key, value, here in given.located() if given else ():
        if key not in parameters:
            problems.add(here, f"{module.name} has no parameter '{key}'.{nearest(key, parameters, 'It has')}")
        elif parameters[key].name in arguments:
            problems.add(here, f"'{key}' is another name for '{parameters[key].name}'. Keep one of them.")
        else:
            with problems.collecting():
                check_syntax(value, here)
                arguments.put(parameters[key].name, value, here)
    return arguments, len(arguments) == len(given or ())


def _check_shared_keywords(body: Map, problems: Problems) -> None:
    if not isinstance(body.get("vars"), Map | None):
        problems.add(body.places["vars"], "vars: must hold `name: value` lines.")
        del body["vars"]


def _unknown(owner: str, key: str, known: Collection[str]) -> str:
    return f"{owner} cannot have '{key}'.{nearest(key, known, 'gpurig knows')}"
