"""Reverts journalled changes by comparing states, so it is right after a crash at any point, and can be repeated."""

import contextlib
import os
import posixpath
import shutil
import stat
from typing import Dict, Iterable, List, Optional

from . import files, system, trees, variables
from .holding import in_folder
from .journal import Journal, Run
from .memo import SMALL_FILE
from .running import refresh_loader
from .staging import changing
from .wire import Message, to_base64


def _fits(current: Optional[Message], recorded: Optional[Message]) -> bool:
    if current is None or recorded is None:
        return current is recorded
    return all(current.get(key) == value for key, value in recorded.items())


class Reversal:
    def __init__(self, run: Run, names: List[str], journal: Journal, force: bool) -> None:
        self._run, self._journal, self._force = run, journal, force
        self.batches = [run.batch(name) for name in names]
        self.changes: List[Message] = []
        self.settings: List[Message] = []
        self.edited: List[str] = []
        self.in_use: List[str] = []
        self.rescued: Dict[str, str] = {}
        self._entries: Dict[str, Message] = {}
        for entry in (entry for batch in self.batches for entry in batch["entries"]):
            first = self._entries.setdefault(entry["path"], dict(entry, after=[]))
            first["after"] += entry["after"]
            if "saved" in entry:
                first.setdefault("saved", entry["saved"])
            first["private"] = first.get("private") or entry.get("private")

    @property
    def refreshes_loader(self) -> bool:
        return any(batch["refresh_loader"] for batch in self.batches)

    def plan(self, with_content: bool, gone: Iterable[str] = ()) -> None:
        going = set(gone)  # in a check, what the run's later batches would have removed by now
        restored: List[Message] = []
        for path in sorted(self._entries, reverse=True):  # what is in a folder comes before the folder
            entry, obstacle = self._entries[path], _obstacle(path)
            before, current = entry["before"], None if obstacle else files.state_of(path, self._journal.memo)
            is_whole = entry.get("whole") and current and files.is_folder(path) and (not before or os.listdir(path))
            is_hidden = obstacle and obstacle not in self._entries and os.path.lexists(path)
            if _fits(current, before) and not (is_whole or is_hidden):
                continue
            if obstacle and not self._becomes_folder(obstacle):
                self.edited.append(path)
                continue
            untouched = any(_fits(current, state) for state in entry["after"])
            if current and is_whole:
                untouched = entry.get("fingerprint") == trees.fingerprint(path)
                current = dict(current, kind="whole")
            replaces_folder = current and current["kind"] == "directory" and (before or {}).get("kind") != "directory"
            if replaces_folder and any(posixpath.join(path, name) not in going for name in os.listdir(path)):
                (self.in_use if before is None else self.edited).append(path)
                continue
            if not untouched and not (self._force and self._can_restore(entry, current)):
                self.edited.append(path)
                continue
            if not untouched and current and current["kind"] in ("file", "whole"):
                self.rescued[path] = self._journal.rescue_path(self._run, path)
            if before is None:
                going.add(path)
            (self.changes if before is None else restored).append(self._describe(entry, current, with_content))
        self.changes += reversed(restored)
        # The journal's own folder keeps these from being empty; they go with the journal.
        self.in_use = [path for path in self.in_use if not self._journal.state.startswith(path + "/")]
        entries = [entry for batch in self.batches for entry in batch.get("variables", ())]
        if entries:
            self.settings, edited = variables.reversal(entries, system.registry().read, self._force)
            self.edited += edited

    def carry_out(self) -> None:
        drafts = {each["path"]: files.name_beside(os.path.dirname(each["path"])) for each in self.changes}
        self._journal.sweep()  # staged files would keep a new folder from being removed
        with contextlib.suppress(OSError):  # a full disk must not stand in the way of freeing it
            self._journal.expect_scratch(list(drafts.values()))
        for path in drafts:  # the run may have made folders read-only, and their owner could not work in them
            if files.is_folder(path) and not os.access(path, os.W_OK):
                with contextlib.suppress(OSError):
                    files.set_attributes(path, {"mode": 0o700})
        for path, draft in drafts.items():
            with changing(path):
                if path in self.rescued:
                    os.makedirs(os.path.dirname(self.rescued[path]), 0o700, exist_ok=True)
                    if files.is_folder(path):
                        with in_folder(path) as held:
                            shutil.move(held, self.rescued[path])
                    else:
                        files.duplicate(path, self.rescued[path], share=False)
                self._restore(self._entries[path], draft)
        for path in reversed(list(drafts)):  # last, for the same reason
            if (self._entries[path]["before"] or {}).get("kind") == "directory":
                with changing(path):
                    files.set_attributes(path, self._entries[path]["before"])
        for folder in {os.path.dirname(path) for path in drafts}:
            system.sync_folder(folder)
        self._journal.sweep()
        if self.settings:
            system.registry().write(self.settings)
        if self.refreshes_loader:
            refresh_loader()

    def _becomes_folder(self, path: str) -> bool:
        """Whether this reversal will put a folder back where a link or a file is now."""
        entry, current = self._entries.get(path, {}), files.state_of(path, self._journal.memo)
        was_folder = (entry.get("before") or {}).get("kind") == "directory"
        return was_folder and (self._force or any(_fits(current, state) for state in entry["after"]))

    def _can_restore(self, entry: Message, current: Optional[Message]) -> bool:
        # Of a file whose mode alone was changed, no copy was kept.
        needs_file = (entry["before"] or {}).get("kind") == "file" and "saved" not in entry
        return not needs_file or (current or {}).get("kind") == "file"

    def _describe(self, entry: Message, current: Optional[Message], with_content: bool) -> Message:
        change = {"path": entry["path"], "task": entry["task"], "action": "restore" if entry["before"] else "remove"}
        if with_content and not entry.get("private") and ("saved" in entry or entry["before"] is None):
            change["old"] = _small_content(entry["path"]) if (current or {}).get("kind") == "file" else ""
            change["new"] = _small_content(self._run.path(entry["saved"])) if "saved" in entry else ""
        return change

    def _restore(self, entry: Message, draft: str) -> None:
        path, before = entry["path"], entry["before"]
        if entry.get("whole") and files.is_folder(path):
            files.replace(path, draft)  # out of view at once; if this is cut off, the next run sweeps up
            with in_folder(draft) as held:
                shutil.rmtree(held)
        if before is None:
            if os.path.lexists(path):
                files.remove(path)
            return
        files.make_folders(os.path.dirname(path))
        is_folder = files.is_folder(path)
        if before["kind"] == "directory":
            if not is_folder:
                files.discard(path)
                files.make_folder(path, 0o700)
            return
        if before["kind"] == "link":
            files.make_link(before["target"], draft)
        elif "saved" in entry and before["kind"] == "file":
            files.duplicate(self._run.path(entry["saved"]), draft, share=True)
        elif before["kind"] == "other" and not (
            os.path.lexists(path) and stat.S_IFMT(os.lstat(path).st_mode) == before["type"]
        ):
            with in_folder(draft) as held:
                os.mknod(held, before["type"], before["device"])
        else:
            files.set_attributes(path, before)
            return
        files.set_attributes(draft, before)
        if is_folder:
            files.remove(path)
        files.replace(draft, path)


def _obstacle(path: str) -> Optional[str]:
    """The outermost link or file in the place of a folder above `path`. Through it, the name means another file."""
    folder = os.path.dirname(path)
    if os.path.isdir(folder) and system.has_no_link(folder):
        return None
    if folder == path:  # a drive that is gone
        return None
    return _obstacle(folder) or (folder if os.path.lexists(folder) else None)


def _small_content(path: str) -> Optional[str]:
    if os.stat(path).st_size > SMALL_FILE:
        return None
    with open(path, "rb") as file:
        return to_base64(file.read())
