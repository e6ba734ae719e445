"""Follows links and expands patterns over any file tree: the host's own, or the controller's picture of it."""

import fnmatch
import posixpath
import re
from typing import Callable, List, Optional

from .wire import Refused

LinkTarget = Callable[[str], Optional[str]]
Listing = Callable[[str], List[str]]

_MOST_LINKS = 40
_WILDCARD = re.compile(r"[*?[]")


class LinkLoop(Refused):
    pass


def resolve(path: str, link_target: LinkTarget, follow: bool = True) -> str:
    """`path` with no link in it, except its last part when `follow` is false. It need not exist."""
    pending = _parts(path)[::-1]
    resolved, links = "/", 0
    while pending:
        part = pending.pop()
        here = posixpath.dirname(resolved) if part == ".." else _below(resolved, part)
        target = link_target(here)
        if target is None or not (pending or follow):
            resolved = here
            continue
        links += 1
        if links > _MOST_LINKS:
            raise LinkLoop("{} is a link that leads back to itself. Remove it.".format(here))
        if target.startswith("/"):
            resolved = "/"
        pending.extend(_parts(target)[::-1])
    return resolved


def expand(pattern: str, link_target: LinkTarget, listing: Listing) -> List[str]:
    """The paths that fit `pattern`. Parts without a wildcard are taken as they are, and may not exist."""
    found = ["/"]
    for part in _parts(pattern):
        if not _WILDCARD.search(part):
            found = [_below(folder, part) for folder in found]
            continue
        found = [
            _below(folder, name)
            for folder in found
            for name in _names(folder, link_target, listing)
            if fnmatch.fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))
        ]
    return found


def _names(folder: str, link_target: LinkTarget, listing: Listing) -> List[str]:
    try:
        return listing(resolve(folder, link_target))
    except LinkLoop:
        return []


def _below(folder: str, name: str) -> str:
    return "/" + name if folder == "/" else folder + "/" + name  # posixpath.join is several times slower


def _parts(path: str) -> List[str]:
    return [part for part in path.split("/") if part not in ("", ".")]
