"""The changes, if any, that bring one path to a wanted state."""

import posixpath

from gpurig.errors import TaskError
from gpurig.planning.changes import Content, Link, MakeFolder, Plan, Remove, SetMode, Write
from gpurig.planning.view import Node, View


def folder(view: View, path: str) -> Plan:
    physical = view.resolve(path)
    node = _node(view, physical)
    if node is None:
        yield from folder(view, posixpath.dirname(physical))
        yield MakeFolder(physical)
    elif node.kind != "directory":
        raise TaskError(f"{physical} should be a folder, and is not. Move it away.")


def file(view: View, path: str, content: Content | bytes, mode: int | None = None, follow: bool = True) -> Plan:
    """Without `mode`, a file keeps its own. With `follow`, a link stays and its target is written."""
    content = Content.of(content) if isinstance(content, bytes) else content
    physical = view.resolve(path, follow)
    node = _replaceable(view, physical)
    if node is None or node.kind != "file":
        yield from folder(view, posixpath.dirname(physical))
        yield Write(physical, content, 0o644 if mode is None else mode)
    elif node.size != content.size or view.sha256(physical) != content.sha256:
        yield Write(physical, content, node.mode if mode is None else mode)
    elif mode is not None and node.mode != mode:
        yield SetMode(physical, mode)


def link(view: View, path: str, target: str) -> Plan:
    physical = view.resolve(path, follow=False)
    node = _replaceable(view, physical)
    if node is None or node.target != target:
        yield from folder(view, posixpath.dirname(physical))
        yield Link(physical, target)


def absent(view: View, path: str) -> Plan:
    physical = view.resolve(path, follow=False)
    if _replaceable(view, physical):
        yield Remove(physical)


def readable(view: View, path: str) -> Plan:
    """Let everyone read a file, or enter a folder."""
    if node := view.node(path):
        wanted = node.mode | (0o555 if node.kind == "directory" else 0o444)
        if wanted != node.mode:
            yield SetMode(view.resolve(path), wanted)


def _node(view: View, physical: str) -> Node | None:
    node = view.node(physical, follow=False)
    if node and node.kind == "other":
        raise TaskError(f"Cannot change {physical}: {node.error or 'it is a device, socket or pipe'}.")
    return node


def _replaceable(view: View, physical: str) -> Node | None:
    node = _node(view, physical)
    if node and node.kind == "directory":
        raise TaskError(f"{physical} is a folder, and gpurig does not replace folders. Move it away.")
    return node
