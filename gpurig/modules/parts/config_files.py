"""Reads and edits the configuration files of pip, uv and conda through the view."""

import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gpurig.agent import paths
from gpurig.catalog.mirrors import is_public_mirror
from gpurig.errors import Place, TaskError
from gpurig.formats import Damaged, Refused
from gpurig.planning import ensure
from gpurig.planning.attributes import Attributes
from gpurig.planning.changes import Notice, Plan
from gpurig.planning.host import Host
from gpurig.planning.scope import Account
from gpurig.planning.view import Look
from gpurig.redaction import redact_urls
from gpurig.text import NotText, Text, decode


def looks(patterns: Iterable[str]) -> list[Look]:
    return list(map(_look, patterns))


@functools.lru_cache(maxsize=4096)  # each task on each host asks much the same
def _look(pattern: str) -> Look:
    return Look(pattern, ("content",), pattern=True)


def existing(host: Host, patterns: Iterable[str]) -> list[str]:
    found = (path for each in patterns for path in (host.view.glob(each) if paths.is_wild(each) else [each]))
    return [path for path in dict.fromkeys(found) if host.view.kind(path) == "file"]


def affected_accounts(host: Host) -> list[Account]:
    """Those whose own settings are worth a warning. Other homes are not opened: there may be thousands, on NFS."""
    if host.scope.kind == "system":
        return list(dict.fromkeys([host.machine.login, host.scope.account]))
    return [host.scope.account]


def read(host: Host, path: str) -> Text:
    try:
        return decode(host.view.read(path) or b"", host.machine.code_page)
    except ValueError as error:
        raise TaskError(f"{path} {error}. Mend or remove it; gpurig has left it as it is.") from None


def damage(path: str, error: Damaged) -> TaskError:
    return TaskError(f"{Place(path, error.line)} {error}; gpurig has left it as it is.")


def edit(host: Host, path: str, change: Callable[[str], str], encoding: str = "utf-8") -> Plan:
    """A file that `change` empties is removed. One that its program refuses is begun anew."""
    data, flaw = host.view.read(path) or b"", None
    try:
        content = change((text := decode(data, host.machine.code_page)).content)
    except (Refused, NotText) as error:
        flaw = f"{Place(path, getattr(error, 'line', None))} {str(error).partition('. ')[0]}"
        text, content = decode(b""), change("")
    except Damaged as error:
        raise damage(path, error) from None
    if flaw:
        kept = f"The old one is kept in the journal, {host.scope.journal}, and `undo` brings it back."
        yield Notice(f"{flaw}. It is {'begun anew' if content else 'removed'}. {kept}")
    if host.machine.is_windows and not text.content:
        text = replace(text, newline="\r\n")
    node, urls = host.view.node(path, follow=False), re.findall(r"https?://[^\s'\",\]}]+", text.content)
    if lost := [url for url in dict.fromkeys(urls) if url.rstrip("/") not in content and not is_public_mirror(url)]:
        yield Notice(f"{path} no longer names {', '.join(lost)}. If that is more than a mirror, undo this run.")
    if not content and (text.content or flaw) and node and node.kind == "file":
        yield from ensure.absent(host.view, path)
        return
    is_foreign = text.encoding != encoding and not (text.encoding == "utf-8" and data.isascii())
    if flaw or content != text.content or (content and is_foreign):
        _require_encodable(path, content, encoding)
        if is_foreign:
            name = "plain UTF-8" if encoding == "utf-8" else f"{encoding}, this system's code page"
            yield Notice(f"{path} was saved as {text.encoding}, which its program may not read; it becomes {name}.")
        yield from write(host, path, text.replaced_by(content, encoding))
    if content and host.scope.kind == "system":
        yield from _open_to_users(host, path, has_password=redact_urls(content) != content)


def _require_encodable(path: str, content: str, encoding: str) -> None:
    """A comment may be escaped; a value may not."""
    for number, line in enumerate(content.split("\n"), 1):
        if not line.lstrip().startswith(("#", ";")) and line.encode(encoding, "replace").decode(encoding) != line:
            raise TaskError(
                f"{Place(path, number)} has characters that {encoding}, in which its program reads it, lacks. "
                "Change that line; gpurig has left the file as it is."
            )


def _open_to_users(host: Host, path: str, has_password: bool) -> Plan:
    changes = itertools.chain(ensure.readable(host.view, posixpath.dirname(path)), ensure.readable(host.view, path))
    if not has_password:
        yield from changes
    elif next(changes, None):
        yield Notice(
            f"Only some users can read {path}, so the others do not get the mirror. It holds a password, and stays so."
        )


def write(host: Host, path: str, data: bytes) -> Plan:
    text = data.decode(errors="replace")
    has_password = redact_urls(text) != text
    node = host.view.node(path)
    if has_password and host.scope.kind == "system" and (node is None or node.mode & 0o004):
        yield Notice(f"{path} holds a password, which every user of this host can read.")
    yield from ensure.file(
        host.view, path, data, Attributes(0o600 if has_password and host.scope.kind != "system" else None)
    )


def warn_of_overrides(host: Host, patterns: Iterable[str], find: Callable[[str], list[str]]) -> Iterator[Notice]:
    """For files outside the scope, which are never changed."""
    for path in existing(host, patterns):
        try:
            entries = find(read(host, path).content)
        except Damaged as error:
            yield Notice(str(damage(path, error)))
        except TaskError as error:
            node = host.view.node(path)
            if not (node and node.error):  # a file that this user cannot read does not bear on this user
                yield Notice(str(error))
        else:
            if entries:
                yield Notice(f"{path} is outside this scope and overrides the setting ({'; '.join(entries)}). Edit it.")
