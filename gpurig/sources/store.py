"""The controller's sources. Each is fetched, checked and unpacked once, however many hosts want it."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import platformdirs

from gpurig.agent import archives, contents
from gpurig.agent.memo import stamp
from gpurig.agent.wire import Refused
from gpurig.errors import TaskError, nearest
from gpurig.planning.host import Index, Member, Source, Wheel
from gpurig.progress import Progress

T = TypeVar("T")

UNUSED_DAYS = 30
_LAYOUT = 1  # part of every key, so that a change of the manifest needs no migration


class Store:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._cache = platformdirs.user_cache_path("gpurig") / "unpacked"
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def members(self, source: Source) -> list[Member]:
        return self._once(source, lambda: self._open(source))

    def wheels(self, project: str, index: Index) -> list[Wheel]:
        from gpurig.sources.index import wheels, with_address

        return self._once((project, index), lambda: wheels(project, with_address(index)))

    def _once(self, key: Hashable, work: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                try:
                    self._results[key] = work()
                except (TaskError, Refused) as error:
                    self._results[key] = error if isinstance(error, TaskError) else TaskError(str(error))
                except OSError as error:
                    self._results[key] = TaskError(f"{error.filename or self._cache}: {error.strerror or error}.")
                finally:
                    self._progress.finish(Progress.CONTROLLER)
        if isinstance(result := self._results[key], TaskError):
            raise result
        return result  # type: ignore[no-any-return]

    def _open(self, source: Source) -> list[Member]:
        path = self._local_path(source)
        if path is not None and path.is_dir():
            if source.checksum:
                raise TaskError(f"{path} is a folder, which has no checksum. Remove the checksum.")
            described = archives.index(str(path), asdict(source.selection), self._tell)
            return [Member.described(raw, controller_file=str(path / raw["name"])) for raw in described]
        identity = [str(path.resolve()), stamp(path.stat())] if path else source.checksum or source.location
        key = json.dumps([_LAYOUT, identity, source.checksum, asdict(source.selection)])
        entry = self._cache / hashlib.sha256(key.encode()).hexdigest()[:32]
        if (members := _load(entry)) is None:
            self._fill(entry, source, path)
            members = _load(entry)
        if members is None:
            raise TaskError(f"The cache entry {entry} cannot be read back. Remove it, or set XDG_CACHE_HOME.")
        return members

    def _local_path(self, source: Source) -> Path | None:
        if source.is_url and not source.location.startswith("file:"):
            return None
        named = Path(unquote(urlsplit(source.location).path) if source.is_url else source.location).expanduser()
        for path in (self._folder / "files" / named, self._folder / named):
            if path.is_file() or path.is_dir():
                return path
        siblings = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = nearest(path.name, siblings) or " For a file on the host, use --remote-src or `remote_src: true`."
        raise TaskError(f"There is no file or folder {path} on this machine.{hint}")

    def _fill(self, entry: Path, source: Source, path: Path | None) -> None:
        self._cache.mkdir(0o700, parents=True, exist_ok=True)
        self._prune()
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            draft = Path(scratch, ".unpacked")
            draft.mkdir()
            archive = path or self._download(source, Path(scratch))
            try:
                _verify(archive, source.checksum)
                described = archives.index(str(archive), asdict(source.selection), self._tell, str(draft))
            except Refused as error:
                raise TaskError(str(error).replace(str(archive), str(path or source.location))) from None
            stamps = {each.name: _age_and_size(each) for each in draft.iterdir()}
            (draft / "manifest.json").write_text(json.dumps({"members": described, "stamps": stamps}))
            if _load(entry) is None:  # else another run was quicker
                shutil.rmtree(entry, ignore_errors=True)
                with contextlib.suppress(OSError):
                    draft.rename(entry)

    def _download(self, source: Source, folder: Path) -> Path:
        from gpurig.sources.download import download
        from gpurig.sources.index import with_address

        name = re.sub(r"[^\w.+-]", "_", urlsplit(source.location).path.rpartition("/")[2])[-120:].lstrip(".")
        target = folder / (name or "download")
        download(source.location, with_address(source.index) if source.index else None, target, self._progress)
        return target

    def _tell(self, name: str) -> None:
        self._progress.check()
        self._progress.output(Progress.CONTROLLER, f"reading {name}")

    def _prune(self) -> None:
        for entry in self._cache.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - entry.stat().st_mtime > UNUSED_DAYS * 86400:
                    shutil.rmtree(entry)


def _verify(path: Path, checksum: str | None) -> None:
    if checksum:
        algorithm, _, expected = checksum.partition(":")
        total = hashlib.new(algorithm, usedforsecurity=False)
        with path.open("rb") as file:
            for chunk in contents.chunks(file):
                total.update(chunk)
        if total.hexdigest() != expected:
            raise Refused(wrong_checksum(str(path), f"{algorithm}:{total.hexdigest()}", checksum))


def wrong_checksum(location: str, found: str, expected: str) -> str:
    return f"{location} has the checksum {found}, not {expected}. It is damaged or another file; get it again."


def _age_and_size(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_mtime_ns, status.st_size]


def _load(entry: Path) -> list[Member] | None:
    try:
        manifest = json.loads((entry / "manifest.json").read_text())
        if any(_age_and_size(entry / name) != known for name, known in manifest["stamps"].items()):
            return None
        os.utime(entry)
        described = enumerate(manifest["members"])
        return [Member.described(raw, controller_file=str(entry / str(number))) for number, raw in described]
    except (OSError, ValueError, KeyError):
        return None
