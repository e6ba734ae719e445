"""The operating system and the processor."""

import contextlib
import re
from collections.abc import Iterator

from gpurig.catalog.rig import system_name
from gpurig.errors import TaskError
from gpurig.planning.host import Host
from gpurig.planning.view import Look, View

# Not among the hints: with hundreds of cores it is slow to read, and only frameworks depend on it.
CPU_FLAGS = Look("/proc/cpuinfo", search=r"(?m)^(?:flags|Features)\s*:.*")
_CONTAINER_MARKS = {"/.dockerenv": "docker", "/run/.containerenv": "podman", "/.singularity.d": "apptainer"}
_CONTAINER_NOTES = ("/run/systemd/container", "/proc/1/cgroup")


def hints() -> Iterator[Look]:
    yield from (*map(Look, _CONTAINER_MARKS), *(Look(path, ("content",)) for path in _CONTAINER_NOTES))


def text(view: View, path: str) -> str:
    """Empty for what is missing or cannot be read."""
    with contextlib.suppress(TaskError):
        return (view.read(path) or b"").decode(errors="replace").strip()
    return ""


def release(host: Host) -> dict[str, str]:
    return dict(re.findall(r"""(?m)^([A-Z_]+)=["']?(.*?)["']?\s*$""", host.machine.os_release))


def system(host: Host) -> str:
    """As the catalog names it."""
    found = release(host)
    if host.machine.system != "Linux":
        return system_name(host.machine.system.lower())
    return system_name(found.get("ID", "linux"), found.get("VERSION_ID", ""))


def cpu_flags(host: Host) -> list[str]:
    with contextlib.suppress(TaskError):
        for line in host.view.search(CPU_FLAGS.path, CPU_FLAGS.search):
            return line.partition(":")[2].split()
    return []


def cpu_lacks(host: Host) -> frozenset[str]:
    flags = cpu_flags(host) if host.machine.architecture == "x86_64" else []
    return frozenset({"avx", "avx2"} - set(flags) if flags else ())


def container(host: Host) -> str | None:
    host.view.prefetch(hints())
    named, groups = (text(host.view, path) for path in _CONTAINER_NOTES)
    marked = (kind for path, kind in _CONTAINER_MARKS.items() if host.view.kind(path))
    found = re.search(r"/(docker|kubepods|lxc)\b", groups)
    return next(marked, None) or (named if named not in ("", "wsl") else found and found[1])


def is_wsl(host: Host) -> bool:
    return "microsoft" in host.machine.kernel.lower()
