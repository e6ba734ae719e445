"""The record that `undo` works from, and the lock that keeps two runs apart.

STATE/runs/000007-ID/0001.json describes one batch of a run; 0001-3 beside it is the file that its entry 3 replaced.
"""

import contextlib
import os
import re
import time
from typing import Callable, List, Optional

from . import files, paths, system, trees, wire
from .memo import Memo
from .system import ENCODING
from .wire import Message, Refused

FORMAT = 1
MOST_RUNS = 50
MOST_BYTES = 8 << 30
DOWNLOAD_DAYS = 7


def _load(path: str) -> Message:
    try:
        with open(path, "rb") as file:
            record: Message = wire.from_json(file.read(), ENCODING)
        version = record["format"]
    except (ValueError, KeyError, TypeError):
        raise Refused("The journal file {} is damaged. Move its folder away to go on.".format(path)) from None
    if version != FORMAT:
        raise Refused("{} has format {}, and this gpurig reads {}. Upgrade gpurig.".format(path, version, FORMAT))
    return record


def _store(path: str, record: Message) -> None:
    files.write_private(path, wire.to_json(dict(record, format=FORMAT), ENCODING))


class Run:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        number, _, self.id = os.path.basename(folder).partition("-")
        self.number = int(number)

    def batch_names(self) -> List[str]:
        return sorted(name[:-5] for name in os.listdir(self.folder) if re.fullmatch(r"\d+\.json", name))

    def batch(self, name: str) -> Message:
        return _load(self.path(name + ".json"))

    def record(self, name: str, batch: Message) -> None:
        _store(self.path(name + ".json"), batch)

    def drop(self, name: str) -> None:
        files.discard(self.path(name + ".json"))
        for saved in os.listdir(self.folder):
            if saved.startswith((name + "-", wire.UNTRIED)):
                os.unlink(self.path(saved))

    def mark_untried(self, library: str) -> None:
        """The batch's record, which follows, syncs the folder."""
        files.discard(self.path(wire.UNTRIED + library))
        files.write_new(self.path(wire.UNTRIED + library), [], durably=False)

    def mark_tried(self, library: str) -> None:
        files.discard(self.path(wire.UNTRIED + library))

    def seal(self) -> None:
        """Note what programs have left in the run's whole folders, so that `undo` can tell later work in them."""
        for name in self.batch_names():
            batch = self.batch(name)
            whole = [entry for entry in batch["entries"] if entry.get("whole") and os.path.isdir(entry["path"])]
            for entry in whole:
                entry["fingerprint"] = trees.fingerprint(entry["path"])
            if whole:
                self.record(name, batch)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    @property
    def partly_undone(self) -> bool:
        return os.path.exists(self.path("partly-undone"))

    def mark_partly_undone(self) -> None:
        files.write_private(self.path("partly-undone"), b"")

    def size(self) -> int:
        return sum(os.lstat(self.path(name)).st_size for name in os.listdir(self.folder))

    def delete(self) -> None:
        for name in self.batch_names():  # records first: none may outlive the files that it needs
            os.unlink(self.path(name + ".json"))
        files.discard_tree(self.folder)


class Journal:
    def __init__(self, state: str, memo: Memo) -> None:
        self.state, self.memo = state, memo
        self.scratch = self._path("scratch")  # for installers and downloads, until the run ends
        self.downloads = self._path("downloads")  # what the host has fetched for itself
        self._lock: Optional[int] = None
        self.unsealed: Optional[Run] = None

    def runs(self) -> List[Run]:
        """Oldest first, in the order in which they reached this host."""
        return [run for run in self._run_folders() if run.batch_names()]

    def is_untidy(self) -> bool:
        """As after a run that was killed."""
        return os.path.exists(self._path("scratch.json")) or (os.path.isdir(self.state) and not self.runs())

    def find(self, run_id: str) -> Optional[Run]:
        return next((run for run in self._run_folders() if run.id == run_id), None)

    def open_run(self, run_id: str) -> Run:
        run = self.find(run_id)
        if run is None:
            number = 1 + max((each.number for each in self._run_folders()), default=0)
            run = Run(self._path("runs", "{:06}-{}".format(number, run_id)))
            os.makedirs(run.folder, 0o700)
            system.sync_folder(self._path("runs"))
        return run

    def lock(self, limit: float, waiting: Callable[[], None]) -> None:
        """Held until this process ends."""
        deadline = time.monotonic() + limit
        while self._lock is None:
            with contextlib.suppress(FileNotFoundError):  # the holder has just removed an empty journal
                self._lock = self._try_lock()
            if self._lock is not None:
                self.sweep()
                files.discard_tree(self.scratch)
            elif time.monotonic() > deadline:
                text = "Another gpurig run has held {} for {:g} s. Try again when it has ended."
                raise Refused(text.format(self._path("lock"), limit))
            else:
                waiting()
                time.sleep(0.2)

    def expect_scratch(self, names: List[str]) -> None:
        """Note temporary files before making them, so that the next run sweeps up after a killed one."""
        _store(self._path("scratch.json"), {"paths": names})

    def sweep(self) -> None:
        if os.path.exists(self._path("scratch.json")):
            for path in filter(os.path.lexists, _load(self._path("scratch.json"))["paths"]):
                files.discard_tree(path)
            os.unlink(self._path("scratch.json"))

    def rescue_path(self, run: Run, path: str) -> str:
        """Where a forced undo keeps the edited file that it replaces."""
        root, rest = paths.split_root(path)
        rescued = self._path("rescued", run.id, root.strip("\\:"), rest.lstrip("/"))
        while os.path.lexists(rescued):
            rescued += "~"
        return rescued

    def close(self) -> None:
        """Keep the journal within its bounds, and remove one that holds nothing, with the folders made for it."""
        if self._lock is None:
            return
        files.discard_tree(self.scratch)
        if self.unsealed:
            self.unsealed.seal()
        size = 0
        for age, run in enumerate(reversed(self.runs())):
            size += run.size()
            if age and (age >= MOST_RUNS or size > MOST_BYTES):
                run.delete()
        for run in self._run_folders():
            if not run.batch_names():
                run.delete()
        for name in os.listdir(self.downloads) if os.path.isdir(self.downloads) else []:
            folder = self._path("downloads", name)
            is_wanted = self.runs() or any(each.endswith(".part") for each in os.listdir(folder))
            if not is_wanted or time.time() - os.stat(folder).st_mtime > DOWNLOAD_DAYS * 86400:
                files.discard_tree(folder)
        files.discard(self.downloads)
        last: List[str] = []
        if not self.runs() and not any(map(os.path.exists, (self._path("rescued"), self.downloads))):
            made = _load(self._path("made.json"))["paths"] if os.path.exists(self._path("made.json")) else []
            last = [self._path("lock"), self.state, *reversed(made)]
            names = ("runs", "scratch.json.new", "made.json", "made.json.new")
            for path in [self.memo.path, *map(self._path, names), *last]:
                files.discard(path)
        os.close(self._lock)
        self._lock = None
        for path in () if system.REMOVES_OPEN_FILES else last:
            files.discard(path)

    def _try_lock(self) -> Optional[int]:
        made = files.make_folders(self.state)
        self._check_owner()
        files.set_attributes(self.state, {"mode": 0o700})
        if made:
            _store(self._path("made.json"), {"paths": made})
        descriptor = os.open(self._path("lock"), os.O_RDWR | os.O_CREAT | system.NO_FOLLOW, 0o600)
        if system.try_lock(descriptor) and os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)
        return None

    def _check_owner(self) -> None:
        # Whoever can write a journal decides what `undo` writes.
        status = os.stat(self.state)
        if not system.is_own(status):
            name = system.account(status.st_uid)["name"]
            raise Refused("The journal {} belongs to {}. Run gpurig as that user.".format(self.state, name))

    def _run_folders(self) -> List[Run]:
        try:
            self._check_owner()
            names = os.listdir(self._path("runs"))
        except FileNotFoundError:
            return []
        found = [Run(self._path("runs", name)) for name in names if re.match(r"\d+-", name)]
        return sorted(found, key=lambda run: run.number)

    def _path(self, *names: str) -> str:
        return os.path.join(self.state, *names)
