"""Answers a batch of looks with the part of the file tree that they touched."""

import base64
import contextlib
import os
import stat
from typing import Dict, List, Optional

from . import contents, paths
from .memo import SMALL_FILE, Memo, stamp
from .wire import Message

LARGEST_CONTENT = 16 << 20


def node_at(path: str) -> Optional[Message]:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return {"kind": "other", "error": error.strerror}
    node: Message = {"kind": "other", "mode": stat.S_IMODE(status.st_mode), "uid": status.st_uid, "gid": status.st_gid}
    if stat.S_ISREG(status.st_mode):
        node.update(kind="file", size=status.st_size, stamp=stamp(status))
    elif stat.S_ISLNK(status.st_mode):
        node.update(kind="link", target=os.readlink(path), stamp=stamp(status))
    elif stat.S_ISDIR(status.st_mode):
        node.update(kind="directory", stamp="directory")
    return node


class Survey:
    def __init__(self, memo: Memo) -> None:
        self._memo = memo
        self._nodes: Dict[str, Optional[Message]] = {}
        self._listings: Dict[str, List[str]] = {}

    def answer(self, looks: List[Message]) -> Message:
        for look in looks:
            found = paths.expand(look["path"], self._link_target, self._listing) if look["pattern"] else [look["path"]]
            for path in found:
                with contextlib.suppress(paths.LinkLoop):  # the controller meets the same loop, and names it
                    self._study(paths.resolve(path, self._link_target), look)
        return {"nodes": self._nodes, "listings": self._listings}

    def _node(self, path: str) -> Optional[Message]:
        if path not in self._nodes:
            self._nodes[path] = node_at(path)
        return self._nodes[path]

    def _link_target(self, path: str) -> Optional[str]:
        return (self._node(path) or {}).get("target")

    def _listing(self, folder: str) -> List[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = sorted(os.listdir(folder))
            except OSError:
                self._listings[folder] = []
        return self._listings[folder]

    def _study(self, path: str, look: Message) -> None:
        node = self._node(path)
        if node is None or node["kind"] != "file" or not (look["details"] or look["search"]):
            return
        try:
            self._read(path, node, look["details"], look["search"])
        except OSError as error:
            node["error"] = error.strerror

    def _read(self, path: str, node: Message, details: List[str], pattern: str) -> None:
        with open(path, "rb") as file:
            if "content" in details:
                data = file.read(LARGEST_CONTENT + 1)
                if len(data) > LARGEST_CONTENT:
                    raise OSError(0, "larger than {} MiB".format(LARGEST_CONTENT >> 20))
                node["content"] = base64.b64encode(data).decode()
            if "elf" in details:
                node["elf"] = contents.elf(file) or {}
            if pattern:
                file.seek(0)
                matches = self._memo.ask(path, "search " + pattern, lambda: contents.search(file, pattern))
                node.setdefault("matches", {})[pattern] = matches
        if "sha256" in details or ("cheap sha256" in details and node["size"] <= SMALL_FILE):
            node["sha256"] = self._memo.digest(path)
        elif "cheap sha256" in details:
            node["sha256"] = self._memo.known(path, os.stat(path), "sha256")
