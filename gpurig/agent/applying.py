"""Applies one batch of changes, all or none: stage, journal, then rename."""

import contextlib
import functools
import os
from typing import Dict, List, Optional

from . import files, staging, system, trees
from .journal import MOST_BYTES, Journal, Run
from .link import Link
from .looking import node_at
from .memo import SMALL_FILE
from .running import refresh_loader
from .staging import changing
from .wire import Message, Refused, Stale


def apply(request: Message, journal: Journal, link: Link) -> Message:
    steps: List[Message] = [step for step in request["steps"] if step["do"] != "set"]
    settings: List[Message] = [step for step in request["steps"] if step["do"] == "set"]
    _check_unchanged(steps)
    _check_room_for_previous(steps, journal)
    journal.expect_scratch(staging.choose_names(steps))
    try:
        staging.stage(steps, link)
        _check_unchanged(steps)  # an upload takes time
        record = dict(request["record"], **({"variables": system.registry().entries(settings)} if settings else {}))
        run = journal.open_run(request["run"])
        name = "{:06}".format(1 + int(([*run.batch_names()] or ["0"])[-1]))
        try:
            for library in request["untried"]:
                run.mark_untried(library)
            run.record(name, dict(record, entries=_save_previous(steps, run, name, journal)))
        except BaseException:
            run.drop(name)
            raise
        try:
            _commit(steps, request["record"]["refresh_loader"], journal)
            if settings:
                system.registry().write(settings)
        except Exception:
            from . import undoing

            undoing.roll_back(run, name, journal)
            raise
    finally:
        journal.sweep()
    if any(step.get("whole") for step in steps):
        journal.unsealed = run
        run.seal()  # the batch may have put more into the folder, and may yet be taken back
    return {"batch": name}


def _check_unchanged(steps: List[Message]) -> None:
    seen = set()
    replaced = {step["path"] for step in steps if step["do"] != "attributes"}
    has_no_link = functools.lru_cache(maxsize=None)(system.has_no_link)  # a batch's files share a few folders
    for step in steps:
        path, folder = step["path"], os.path.dirname(step["path"])
        if path in seen or folder in replaced:
            continue
        seen.add(path)
        stamp = (node_at(path) or {}).get("stamp")
        made_for_journal = step["do"] == "mkdir" and stamp == "directory"
        if (stamp != step["seen"] and not made_for_journal) or not has_no_link(folder):
            raise Stale("{} keeps changing while gpurig works on it.".format(path))


def _check_room_for_previous(steps: List[Message], journal: Journal) -> None:
    """Files from another disk are copied into the journal, and a folder of data could fill the system's."""
    size, device = 0, os.stat(journal.state).st_dev
    for path in {step["path"] for step in steps if step["do"] != "attributes"}:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            size += status.st_size if status.st_dev != device or status.st_nlink > 1 else 0
    if size > min(MOST_BYTES, system.free_bytes(journal.state)):
        text = "To be undone, this needs {:,} bytes in {}, more than it can hold. Move or delete the old files by hand."
        raise Refused(text.format(size, journal.state))


def _save_previous(steps: List[Message], run: Run, batch: str, journal: Journal) -> List[Message]:
    """One entry for each path: how it was, the kept file, and every state that the batch takes it through."""
    entries: Dict[str, Message] = {}
    for number, step in enumerate(steps):
        path = step["path"]
        with changing(path):
            if path not in entries:
                folder = entries.get(os.path.dirname(path))
                below_new_folder = folder is not None and (folder["before"] or {}).get("kind") != "directory"
                before = None if below_new_folder else files.state_of(path, journal.memo)
                entries[path] = {"path": path, "task": step["task"], "before": before, "after": []}
            entry = entries[path]
            entry.update({key: True for key in ("private", "whole") if step.get(key)})
            if step["do"] == "place":
                entry["fingerprint"] = trees.fingerprint(step["staged"])
            if step["do"] != "attributes" and (entry["before"] or {}).get("kind") == "file" and "saved" not in entry:
                entry["saved"] = "{}-{}".format(batch, number)
                status = os.stat(path)
                # A large file changes its name instead of being copied, unless another name could still alter it.
                share = status.st_size > SMALL_FILE and status.st_nlink == 1
                files.duplicate(path, run.path(entry["saved"]), share)
            entry["after"].append(_prepare(step, entry["after"][-1] if entry["after"] else entry["before"]))
    return list(entries.values())


def _prepare(step: Message, current: Optional[Message]) -> Optional[Message]:
    """Give a staged file its owner, mode and label; return the state that the step will leave."""
    wanted: Message = {key: step[key] for key in ("mode", "uid", "gid") if key in step}
    if step["do"] == "remove":
        return None
    if step["do"] == "attributes":
        return dict(current or {}, **wanted)
    if step["do"] == "mkdir":
        return dict(wanted, kind="directory")
    if step["do"] == "place":
        files.open_folder(step["staged"])
        return {"kind": "directory"}
    if step["do"] == "link":
        files.set_attributes(step["staged"], wanted)
        return dict(wanted, kind="link", target=step["target"])
    if current and current["kind"] == "file":
        wanted = dict({key: current[key] for key in ("uid", "gid")}, **wanted)
        files.copy_labels(step["path"], step["staged"])
    files.set_attributes(step["staged"], wanted)
    if "mtime" in step:
        files.set_time(step["staged"], step["mtime"])
    return dict(system.attributes(os.stat(step["staged"])), kind="file", sha256=step["sha256"])


def _commit(steps: List[Message], refresh: bool, journal: Journal) -> None:
    for step in steps:
        path = step["path"]
        with changing(path):
            if "staged" in step:
                files.replace(step["staged"], path)
            elif step["do"] == "remove":
                files.remove(path)
            elif step["do"] == "mkdir":
                files.make_folders(path)
                files.set_attributes(path, step)
            else:
                files.set_attributes(path, step)
                if step.get("touch"):
                    files.set_time(path, None)
        if step["do"] == "write":
            journal.memo.remember(path, os.stat(path), "sha256", step["sha256"])
    for folder in {os.path.dirname(step["path"]) for step in steps}:
        system.sync_folder(folder)
    if refresh:
        refresh_loader()
