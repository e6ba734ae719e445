"""Applies a job to its hosts."""

import contextlib
import functools
import getpass
import secrets
from datetime import datetime, timezone

from gpurig.engine.fleet import Crew, Options
from gpurig.engine.host_run import HostRun, RunLabel
from gpurig.engine.results import HostResult, Report
from gpurig.errors import Problems, TaskError
from gpurig.inputs.job import HostJob, Job, ScopeFlags
from gpurig.progress import Interrupted
from gpurig.redaction import redact
from gpurig.sources.store import Store


def check_sources(job: Job, store: Store, problems: Problems) -> None:
    """Unpack the controller's files now, so that a missing or damaged one stops the run before it starts."""
    for source, place in job.sources.items():
        try:
            store.members(source)
        except Interrupted:
            raise KeyboardInterrupt from None
        except TaskError as error:
            problems.add(place, str(error))


def apply(job: Job, store: Store, scope: ScopeFlags, title: str, options: Options) -> Report:
    label = _new_label(title)
    results = tuple(HostResult(host.target.name) for host in job.hosts)
    with contextlib.closing(Crew(options)) as crew:

        def work(host: HostJob, result: HostResult) -> None:
            steps = [step for step in host.steps if not step.is_ruled_out]
            if not steps:
                result.status = "skipped"
                return
            with crew.session(host.target, any(step.run_as for step in steps), result) as session:
                HostRun(session, store, scope, label, options, result).run(steps)

        crew.run([(result, functools.partial(work, host)) for host, result in zip(job.hosts, results, strict=True)])
    is_recorded = not options.check and any(result.changes for result in results)
    return Report(results, options.check, label.id if is_recorded else None, options.progress.stopping.is_set())


def _new_label(title: str) -> RunLabel:
    """Ids sort by time, to the millisecond: that is how `undo` finds the newest run of a fleet."""
    now = datetime.now(timezone.utc)
    identifier = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{secrets.token_hex(2)}"
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return RunLabel(identifier, redact(title), now.isoformat(timespec="seconds"), user)
