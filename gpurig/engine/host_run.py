"""One host's run: plan tasks against the view, send their changes in batches, and look again."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpurig.engine import describing
from gpurig.engine.fleet import Options
from gpurig.engine.observer import Observer, Scopes, run_program
from gpurig.engine.results import ChangeRecord, HostResult
from gpurig.engine.session import AgentError, LinkLost, Session
from gpurig.errors import GpurigError, TaskError
from gpurig.inputs import binding
from gpurig.inputs.facts import facts_of
from gpurig.inputs.job import ScopeFlags, Step
from gpurig.planning.changes import Change, Confirm, Content, Notice, RefreshLoader, Run, Write
from gpurig.planning.scope import Scope
from gpurig.planning.view import Look
from gpurig.progress import Interrupted
from gpurig.sources.store import Store

MOST_REPLANS = 3


@dataclass(frozen=True)
class RunLabel:
    """What the journal says of a run; the same on every host."""

    id: str
    title: str
    time: str
    user: str


@dataclass(frozen=True)
class Bound:
    step: Step
    scope: Scope
    arguments: Any


@dataclass
class Planned:
    task: Bound
    records: list[ChangeRecord] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)
    uploads: list[Content] = field(default_factory=list)
    confirmations: list[Confirm] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    command: Run | None = None
    consulted: set[str] = field(default_factory=set)

    def disturbs(self, earlier: "Planned") -> bool:
        return any(step["path"] in earlier.consulted for step in self.steps)


class HostRun:
    def __init__(
        self, session: Session, store: Store, scope: ScopeFlags, label: RunLabel, options: Options, result: HostResult
    ) -> None:
        self._session, self._label, self._options, self._result = session, label, options, result
        self._scopes, self._observer = Scopes(session, scope), Observer(session, store)
        self._facts = functools.cache(lambda: facts_of(session.machine))
        self._pending: list[Planned] = []
        self._is_certain = True

    def run(self, steps: Sequence[Step]) -> None:
        """A task that cannot be planned ends the run before the changes that are pending are sent."""
        self._result.status = "skipped"
        self._prefetch(self._bindable(steps))
        for position, step in enumerate(steps):
            self._options.progress.check()
            task = self._bind(step)
            if task is None:
                continue
            if self._result.status == "skipped":
                self._result.status = "ok"
            sent = self._take(task)
            if sent and not self._options.check:
                self._prefetch(self._bindable(steps[position + 1 :]))
        self._flush()

    def _take(self, task: Bound) -> bool:
        """Returns whether a batch was sent."""
        sent = False
        if self._pending and self._pending[0].task.scope != task.scope:  # a batch has one journal
            sent = self._flush()
        planned = self._plan_or_doubt(task)
        # An earlier task's confirmation must see what that task left, not what this one makes of it.
        if not self._options.check and any(each.confirmations and planned.disturbs(each) for each in self._pending):
            sent = self._flush()
            planned = self._plan(task)
        if planned.records:
            self._pending.append(planned)
        else:
            self._warn(planned)
        return self._flush() if planned.command else sent

    def _bind(self, step: Step) -> Bound | None:
        variables = step.variables.knowing(self._facts)
        if not binding.applies(step.task, variables):
            return None
        return Bound(step, self._scopes.of(step.run_as), binding.bind(step.task, variables))

    def _bindable(self, steps: Iterable[Step]) -> list[Bound]:
        tasks: list[Bound] = []
        for step in steps:
            with contextlib.suppress(GpurigError):  # it is reported when its turn comes
                tasks += filter(None, [self._bind(step)])
        return tasks

    def _prefetch(self, tasks: Iterable[Bound]) -> None:
        looks: dict[Scope, list[Look]] = {}
        for task in tasks:
            hints = task.step.task.module.hints(task.arguments, self._observer.host(task.scope))
            looks.setdefault(task.scope, []).extend(hints)
        for scope, wanted in looks.items():
            self._observer.host(scope).view.prefetch(wanted)

    def _plan_or_doubt(self, task: Bound) -> Planned:
        try:
            return self._plan(task)
        except TaskError as error:
            name = task.step.task.name
            if self._is_certain or isinstance(error, LinkLost | Interrupted):
                raise
            # The command before it, which --check did not run, may supply what is missing.
            return Planned(task, [ChangeRecord(name, "unknown", name, str(error), certain=False)])

    def _plan(self, task: Bound) -> Planned:
        name, host, planned = task.step.task.name, self._observer.host(task.scope), Planned(task)
        self._options.progress.step(self._result.name, name)
        self._observer.overlay.consulted = planned.consulted
        for item in task.step.task.module.plan(task.arguments, host):
            if isinstance(item, Notice):
                planned.notices.append(item.text)
            elif isinstance(item, Confirm):
                planned.confirmations.append(item)
            else:
                self._add(item, planned)
        self._observer.overlay.consulted = set()
        if task.scope.kind == "prefix" and host.view.kind(str(task.scope.activation_script)):
            self._result.activate = task.scope.activation_script
        return planned

    def _add(self, change: Change, planned: Planned) -> None:
        name, view = planned.task.step.task.name, self._observer.host(planned.task.scope).view
        record = describing.record(change, name, view, self._options.diff)
        planned.records.append(replace(record, certain=self._is_certain))
        if isinstance(change, Run):
            planned.command = change
        elif not isinstance(change, RefreshLoader):
            planned.steps.append(describing.agent_step(change, name, view.node(change.path, follow=False)))
            if isinstance(change, Write) and change.content.controller_file:
                planned.uploads.append(change.content)
            view.assume(change)

    def _flush(self) -> bool:
        batch, self._pending = self._pending, []
        if not batch:
            return False
        if self._options.check:
            self._is_certain &= batch[-1].command is None
            self._report(batch)
            return False
        # The command is journalled apart, after the files before it are known to be good.
        files = [each for each in batch if not each.command]
        if files:
            self._commit(files)
        if batch[-1].command:
            self._run_command(batch[-1], batch[-1].command)
        return True

    def _commit(self, batch: list[Planned]) -> None:
        for attempts_left in reversed(range(MOST_REPLANS)):
            try:
                name = self._send(batch)
                break
            except AgentError as error:
                if not (error.is_stale and attempts_left):
                    raise
                self._look_afresh(batch)
                batch = [planned for each in batch if (planned := self._plan(each.task)).records]
                if not batch:  # another run has done the same work meanwhile
                    return
        try:
            self._verify(batch)
        except LinkLost:
            self._report(batch)
            raise
        except TaskError as error:
            scope, timeout = batch[0].task.scope, self._options.lock_timeout
            self._session.request("roll_back", scope, run=self._label.id, batch=name, lock_timeout=timeout)
            raise TaskError(f"{error} The changes were taken back.") from None
        self._report(batch)

    def _send(self, batch: list[Planned]) -> str:
        self._options.progress.check()
        self._options.progress.step(self._result.name, "applying")
        records = [record for each in batch for record in each.records]
        changes = [{key: getattr(each, key) for key in ("task", "action", "target", "reversible")} for each in records]
        refresh = any(record.action == RefreshLoader.action for record in records)
        answer = self._session.request(
            "apply",
            batch[0].task.scope,
            [content for each in batch for content in each.uploads],
            steps=[step for each in batch for step in each.steps],
            run=self._label.id,
            record=vars(self._label) | {"changes": changes, "refresh_loader": refresh},
            lock_timeout=self._options.lock_timeout,
        )
        return str(answer["batch"])

    def _verify(self, batch: list[Planned]) -> None:
        """A change has succeeded when looking again finds nothing left to change."""
        self._options.progress.step(self._result.name, "checking")
        for planned in batch:
            for confirmation in planned.confirmations:
                confirmation.judge(run_program(self._session, planned.task.scope, confirmation.program))
        self._look_afresh(batch)
        for position, planned in enumerate(batch):
            if any(later.disturbs(planned) for later in batch[position + 1 :]):
                continue
            task = planned.task.step.task
            for item in task.module.plan(planned.task.arguments, self._observer.host(planned.task.scope)):
                if not isinstance(item, Notice | Confirm | Run):
                    raise TaskError(f"After {task.name}, the host still needs: {item.action} {item.path}.")

    def _look_afresh(self, batch: list[Planned]) -> None:
        self._observer.forget()
        self._prefetch(each.task for each in batch)

    def _run_command(self, planned: Planned, command: Run) -> None:
        self._send([planned])
        self._report([planned])
        self._options.progress.step(self._result.name, planned.task.step.task.name)
        outcome = run_program(self._session, planned.task.scope, command.program, live=True)
        self._observer.forget()
        if outcome.code:
            ending = f"was killed by signal {-outcome.code}" if outcome.code < 0 else f"exited with {outcome.code}"
            raise TaskError(f"`{command}` {ending}.\n{outcome.last_lines()}".strip())

    def _report(self, batch: list[Planned]) -> None:
        self._result.status = "changed"
        for planned in batch:
            self._result.changes += planned.records
            self._warn(planned)
        if batch[0].task.scope.kind not in self._result.scopes:
            self._result.scopes.append(batch[0].task.scope.kind)

    def _warn(self, planned: Planned) -> None:
        for text in planned.notices:
            self._result.warn(text)
