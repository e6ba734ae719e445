"""Words a change twice: for the agent that makes it, and for the person who reads of it."""

import base64
import difflib
from typing import Any

from gpurig.agent.memo import SMALL_FILE
from gpurig.engine.results import ChangeRecord
from gpurig.planning.changes import Change, FileChange, Link, MakeFolder, RefreshLoader, Remove, Run, SetMode, Write
from gpurig.planning.view import Node, View
from gpurig.text import decode


def agent_step(change: FileChange, task: str, current: Node | None) -> dict[str, Any]:
    step: dict[str, Any] = {"do": change.action, "path": change.path, "task": task, "seen": current and current.stamp}
    if isinstance(change, Link):
        step["target"] = change.target
    elif isinstance(change, SetMode):
        step.update(do="attributes", mode=change.mode)
    elif isinstance(change, Write):
        content = change.content
        step.update(mode=change.mode, sha256=content.sha256, size=content.size)
        if content.data is not None:
            step["data"] = base64.b64encode(content.data).decode()
        elif content.controller_file:
            step["upload"] = True
        elif content.member:
            step.update(archive=content.host_file, member=content.member)
        else:
            step["copy"] = content.host_file
    return step


def record(change: Change, task: str, view: View, with_diff: bool) -> ChangeRecord:
    """Call it before the view assumes the change."""
    if isinstance(change, Run):
        return ChangeRecord(task, change.action, str(change), reversible=False)
    if isinstance(change, RefreshLoader | MakeFolder):
        return ChangeRecord(task, change.action, change.path)
    current = view.node(change.path, follow=False)
    detail, diff = "", None
    if isinstance(change, Link):
        detail = f"-> {change.target}" + (f" (was {current.target or 'a file'})" if current else "")
    elif isinstance(change, SetMode | Write) and current and current.kind != "link" and current.mode != change.mode:
        detail = f"mode {current.mode:04o} -> {change.mode:04o}"
    # What came from an archive is shown by name only: a header's thousands of lines would bury the rest.
    new = change.content.data if isinstance(change, Write) else b"" if isinstance(change, Remove) else None
    if with_diff and new is not None and (old := _known_content(current)) is not None:
        diff = unified_diff(change.path, old, new)
    return ChangeRecord(task, change.action, change.path, detail, diff)


def _known_content(node: Node | None) -> bytes | None:
    if node is None or node.kind != "file":
        return b""
    return node.planned.data if node.planned else node.details.get("content")


def unified_diff(path: str, old: bytes, new: bytes) -> str | None:
    if max(len(old), len(new)) > SMALL_FILE:
        return None
    try:
        before, after = (decode(data).content.splitlines() for data in (old, new))
    except ValueError:
        return None
    return "\n".join(difflib.unified_diff(before, after, path, path, lineterm="")) or None
