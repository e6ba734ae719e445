"""`history` and `undo` across a fleet."""

import base64
import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpurig.connections.target import Target
from gpurig.engine.describing import unified_diff
from gpurig.engine.fleet import Crew, Options
from gpurig.engine.observer import Scopes
from gpurig.engine.results import ChangeRecord, HostResult, Report
from gpurig.engine.session import Session
from gpurig.errors import InputError, Place, nearest
from gpurig.inputs.job import ScopeFlags
from gpurig.planning.changes import RefreshLoader
from gpurig.planning.scope import Scope


def history(targets: Sequence[Target], scope: ScopeFlags, run_as: str | None, options: Options) -> Report:
    def work(target: Target, result: HostResult) -> None:
        with crew.session(target, run_as is not None, result) as session:
            result.runs = session.request("history", Scopes(session, scope).of(run_as))["runs"]

    results = tuple(HostResult(target.name) for target in targets)
    with contextlib.closing(Crew(replace(options, check=True))) as crew:
        crew.run([(result, functools.partial(work, target)) for target, result in zip(targets, results, strict=True)])
    return Report(results, interrupted=options.progress.stopping.is_set())


def undo(
    targets: Sequence[Target], scope: ScopeFlags, run_as: str | None, run: str | None, force: bool, options: Options
) -> Report:
    """Reverts one run: the named one, or the newest on any of the hosts. Hosts that it did not change stay."""
    found = history(targets, scope, run_as, options)
    if found.interrupted:
        return found
    run = _named(run, found) if run else _newest(found, force)

    def work(target: Target, result: HostResult) -> None:
        with crew.session(target, run_as is not None, result) as session:
            _revert(session, Scopes(session, scope).of(run_as), str(run), force, options, result)

    chosen = [
        pair for pair in zip(targets, found.hosts, strict=True) if any(each["id"] == run for each in pair[1].runs)
    ]
    with contextlib.closing(Crew(options)) as crew:
        crew.run([(result, functools.partial(work, target)) for target, result in chosen])
    for result in found.hosts:
        result.runs = []
    return Report(found.hosts, options.check, run, options.progress.stopping.is_set())


def _newest(found: Report, force: bool) -> str | None:
    # What an undo left alone waits for --force; without it, the next undo goes one run further back.
    lists = [[run["id"] for run in host.runs if force or not run["partly_undone"]] for host in found.hosts]
    return max((ids[-1] for ids in lists if ids), default=None)


def _named(run: str, found: Report) -> str:
    known = {each["id"] for host in found.hosts for each in host.runs}
    if run not in known and not found.exit_code:
        hint = nearest(run, known) or " `gpurig history` lists the runs; give both the same --scope or --prefix."
        raise InputError.at(Place("--run"), f"No journal holds the run '{run}'.{hint}")
    return run


def _revert(session: Session, scope: Scope, run: str, force: bool, options: Options, result: HostResult) -> None:
    options.progress.step(result.name, "undoing")
    answer = session.request(
        "undo", scope, run=run, force=force, check=options.check, diff=options.diff, lock_timeout=options.lock_timeout
    )
    result.changes = [_record(change) for change in answer["changes"]]
    if answer["refresh_loader"]:
        result.changes.append(ChangeRecord("undo", RefreshLoader.action, RefreshLoader.path))
    result.status = "changed" if result.changes else "ok"
    for path in answer["edited"]:
        result.warn(f"{path} was edited after the run, and is left alone. `undo --run {run} --force` reverts it too.")
    for path in answer["in_use"]:
        if not any(edited.startswith(f"{path}/") for edited in answer["edited"]):
            result.warn(f"{path} now holds other files, and stays.")
    for path, rescued in answer["rescued"].items():
        result.warn(f"{path} was edited after the run. That version is kept as {rescued}.")
    for change in answer["irreversible"]:
        result.warn(f"This cannot be undone: {change['action']} {change['target']}")


def _record(change: dict[str, Any]) -> ChangeRecord:
    diff = None
    if change.get("old") is not None and change.get("new") is not None:
        diff = unified_diff(change["path"], base64.b64decode(change["old"]), base64.b64decode(change["new"]))
    return ChangeRecord(change["task"], change["action"], change["path"], diff=diff)
