"""Joins inventory, playbook and flags into the work for each host, and finds every mistake that needs no host."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpurig.connections.target import Target
from gpurig.errors import InputError, Place, Problems
from gpurig.inputs import binding, patterns
from gpurig.inputs.document import Map
from gpurig.inputs.inventory import Inventory
from gpurig.inputs.inventory_files import load_inventory
from gpurig.inputs.playbook import Play, Playbook, Task
from gpurig.inputs.targets import LoginFlags, setting, target_for
from gpurig.inputs.variables import NotKnownYet, UndefinedVariable, Variables
from gpurig.planning.host import Source
from gpurig.planning.module import boolean, line
from gpurig.planning.scope import ScopeKind


@dataclass(frozen=True)
class HostFlags:
    inventories: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    limit: str | None = None
    login: LoginFlags = field(default_factory=LoginFlags)


@dataclass(frozen=True)
class ScopeFlags:
    kind: ScopeKind | None = None  # None leaves it to each task: system as root, else user
    prefix: str | None = None
    become: bool = False

    def default_user(self) -> str | None:
        return "root" if self.become or self.kind == "system" else None


@dataclass(frozen=True)
class Step:
    task: Task
    variables: Variables
    run_as: str | None  # None is the user who logs in
    is_ruled_out: bool = False  # known not to apply before the host is reached


@dataclass(frozen=True)
class HostJob:
    target: Target
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Job:
    hosts: tuple[HostJob, ...]
    folder: Path  # where relative sources are looked for
    sources: dict[Source, Place]  # the controller's files that are sure to be needed


class Fleet:
    """The chosen hosts of an inventory."""

    def __init__(self, flags: HostFlags, problems: Problems, playbook_folder: Path | None = None) -> None:
        self.flags, self.problems = flags, problems
        mistakes_before = len(problems.errors)
        self.inventory: Inventory = load_inventory(flags.inventories, flags.hosts, playbook_folder, problems)
        # After a mistake in the inventory, hosts may be missing; patterns would only add false alarms.
        self.is_sound = len(problems.errors) == mistakes_before
        self.names = list(self.inventory.hosts)
        if flags.limit is not None and self.is_sound:
            with problems.collecting():
                self.names = patterns.select(flags.limit, self.inventory, Place("--limit"))
                if not self.names:
                    problems.add(Place("--limit"), "It matches no host. `gpurig inventory` lists them.")
        self._groups = {name: self.inventory.members(name) for name in self.inventory.groups}

    def variables(self, host: str, *layers: Map | None, **given: Any) -> Variables:
        written = self.inventory.variables_of(host)
        for layer in filter(None, layers):
            written.absorb(layer)
        given |= {"inventory_hostname": host, "inventory_hostname_short": host.partition(".")[0], "omit": None}
        return Variables(written, given | {"groups": self._groups, "group_names": self.inventory.groups_of(host)})

    def target(self, host: str, variables: Variables | None = None) -> Target:
        return target_for(host, variables or self.variables(host), self.flags.login, self.problems)


class JobBuilder:
    def __init__(self, playbook: Playbook, fleet: Fleet, scope: ScopeFlags, extra: Map) -> None:
        self._playbook, self._fleet, self._scope, self._extra = playbook, fleet, scope, extra
        self._problems, self._folder = fleet.problems, playbook.folder or Path()
        self._sources: dict[Source, Place] = {}

    def build(self) -> Job:
        targets: dict[str, Target] = {}
        steps: dict[str, list[Step]] = {}
        for play in self._playbook.plays:
            for host in self._hosts_of(play):
                target = self._fleet.target(host, self._variables(host, play))
                if targets.setdefault(host, target) != target:
                    self._problems.add(
                        play.keywords.place, f"Plays reach {host} in different ways. Split the playbook."
                    )
                for task in play.tasks:
                    with self._problems.collecting():
                        steps.setdefault(host, []).append(self._step(host, play, task))
        if not targets and not self._problems.errors:
            self._problems.add(Place("hosts"), "No play is for any of the chosen hosts. Check hosts: and --limit.")
        hosts = tuple(HostJob(target, tuple(steps.get(host, ()))) for host, target in targets.items())
        return Job(hosts, self._folder, self._sources)

    def _hosts_of(self, play: Play) -> list[str]:
        fleet, place = self._fleet, play.keywords.places["hosts"]
        if not fleet.is_sound:
            return fleet.names[:1] if play.pattern == "all" else []
        with self._problems.collecting():
            try:
                pattern = str(Variables(self._extra, {}).render(play.pattern, place))
            except NotKnownYet:
                raise InputError.at(place, "hosts: cannot depend on facts.") from None
            if pattern in ("localhost", "127.0.0.1") and pattern not in fleet.inventory.hosts:
                return self._this_machine()
            try:
                matching = set(patterns.select(pattern, fleet.inventory, place))
            except InputError:
                # -H has no groups, so its hosts stand for the playbook's group, if there is only one.
                if fleet.flags.hosts and len({each.pattern for each in self._playbook.plays}) == 1:
                    return fleet.names
                if fleet.flags.inventories or fleet.flags.hosts:
                    raise
                remedy = "Add -i FILE or -H HOSTS; for this machine, -H localhost."
                raise InputError.at(place, f"This play is for '{pattern}', and no hosts are given. {remedy}") from None
            return [host for host in fleet.names if host in matching]
        return []

    def _this_machine(self) -> list[str]:
        if self._fleet.flags.limit is not None:
            return []
        self._fleet.inventory.add_local_host()  # not to the fleet's names: as in Ansible, `all` does not cover it
        return ["localhost"]

    def _variables(self, host: str, play: Play, task: Task | None = None) -> Variables:
        layers = (play.keywords.get("vars"), task.keywords.get("vars") if task else None, self._extra)
        return self._fleet.variables(host, *layers, playbook_dir=str(self._folder.absolute()))

    def _step(self, host: str, play: Play, task: Task) -> Step:
        variables = self._variables(host, play, task)
        run_as = self._run_as(play, task, variables)
        is_certain = False
        with contextlib.suppress(NotKnownYet):
            if not binding.applies(task, variables):
                return Step(task, variables, run_as, is_ruled_out=True)
            is_certain = True
        # Under a condition on facts, a variable may rightly be missing on the hosts that skip the task.
        with contextlib.suppress(NotKnownYet, *(() if is_certain else (UndefinedVariable,))):
            for source in task.module.sources(binding.bind(task, variables)):
                if is_certain and not source.remote and not source.is_url:
                    self._sources.setdefault(source, binding.place_of(task, variables, "source"))
        return Step(task, variables, run_as)

    def _run_as(self, play: Play, task: Task, variables: Variables) -> str | None:
        if self._scope.kind is not None:
            return self._scope.default_user()

        def keyword(name: str, convert: Any) -> Any:
            if (value := setting(name, variables)) is not None:  # in Ansible, a variable beats a keyword
                return value
            for keywords in (task.keywords, play.keywords):
                if keywords.get(name) is not None:
                    try:
                        return convert(variables.render(keywords[name], keywords.places[name]))
                    except (ValueError, NotKnownYet) as error:
                        problem = str(error) or "cannot depend on facts."
                        raise InputError.at(keywords.places[name], f"{name} {problem}") from None
            return None

        become = keyword("become", boolean)
        user: str = keyword("become_user", line) or "root"
        return user if (self._scope.become if become is None else become) else None
