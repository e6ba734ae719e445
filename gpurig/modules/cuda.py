"""Selects one of the installed CUDA toolkits."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpurig.catalog.cuda import build_fits
from gpurig.catalog.versions import agree
from gpurig.errors import TaskError
from gpurig.modules.parts import loader, startup, toolkits
from gpurig.modules.parts.toolkits import Toolkit
from gpurig.planning import ensure
from gpurig.planning.changes import Notice, Plan
from gpurig.planning.host import Host
from gpurig.planning.module import Module, boolean, line, parameter, version
from gpurig.planning.view import Look, escape

_PATH_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")
_RUNTIME = "libcudart.so.*"


def _version_or_folder(value: object) -> str:
    if line(value).startswith(("/", "~/", "./", "../")):
        return line(value)
    try:
        return version(value)
    except ValueError:
        raise ValueError(f"must be a version such as 12.4, or a toolkit's absolute path, not '{value}'.") from None


@dataclass(frozen=True)
class Cuda:
    version: str | None = parameter(
        _version_or_folder,
        "A version, or a toolkit's folder on the host. Without it, the present choice is adopted.",
        aliases=("path",),
    )
    ld_library_path: bool | None = parameter(boolean, "Whether start-up files export LD_LIBRARY_PATH.")

    def folder(self, host: Host) -> str | None:
        return host.absolute(self.version) if self.version and "/" in self.version else None


def plan(arguments: Cuda, host: Host) -> Plan:
    toolkit = _choose(arguments, host)
    if toolkit is None:
        yield Notice("No CUDA toolkit was found. If one is in an unusual place, name its folder with --cuda.")
    else:
        # Only a named version is a switch. Adopting leaves alone the other toolkits that programs may rely on.
        others = [each.root for each in toolkits.installed(host) if arguments.version and each.root != toolkit.root]
        others = [root for root in others if root != host.view.resolve(host.scope.cuda_link, follow=False)]
        yield from _name_libraries_left_behind(host, toolkit)
        yield from _link(host, toolkit)
        if arguments.version:
            yield from startup.fragment(host, "cuda")
            yield from _retire_exports(host, _foreign_roots(toolkit, others))
        else:
            yield from _adopt_in_shells(host, toolkit)
        if host.scope.kind == "system":
            yield from _loader(host, toolkit, others)
    yield from startup.ld_library_path(host, arguments.ld_library_path)


def hints(arguments: Cuda, host: Host) -> Iterator[Look]:
    yield from toolkits.hints(host, arguments.folder(host))
    yield from startup.hints(host)
    yield from loader.hints(host)
    yield from (
        Look(f"{escape(host.scope.cuda_link)}/{lib}/{_RUNTIME}", ("elf",), pattern=True) for lib in ("lib64", "lib")
    )


def _choose(arguments: Cuda, host: Host) -> Toolkit | None:
    current = toolkits.selected(host)
    if arguments.version is None:
        return current
    if folder := arguments.folder(host):
        if toolkit := toolkits.at(host.view, folder):
            return toolkit
        raise TaskError(
            f"{folder} is no CUDA toolkit: it has no version.json, version.txt, include/cuda.h or bin/nvcc."
        )
    found = toolkits.installed(host)
    for toolkit in filter(None, [current, *found]):
        if agree(toolkit.version, arguments.version):
            return toolkit
    there = f"Found: {', '.join(map(str, found))}." if found else "No toolkit was found."
    raise TaskError(f"CUDA {arguments.version} is not installed. {there} Install it, or name its folder.")


def _link(host: Host, toolkit: Toolkit) -> Plan:
    link, view = host.scope.cuda_link, host.view
    if view.kind(link) == "directory" and view.resolve(link) == toolkit.root:
        return
    if (node := view.node(link, follow=False)) and node.kind == "directory":
        there = toolkits.at(view, link)
        suffix = ".".join(there.version.split(".")[:2]) if there else "old"
        raise TaskError(f"{link} is a folder, so it cannot lead to {toolkit}. Rename it: mv {link} {link}-{suffix}")
    yield from ensure.link(view, link, toolkit.root)


def _adopt_in_shells(host: Host, toolkit: Toolkit) -> Plan:
    script = host.view.read(startup.fragment_path(host, "cuda"))
    rival = next(((each, place) for each, place in toolkits.exported(host).items() if each != toolkit), None)
    if rival and script is None:
        yield Notice(
            f"{rival[1]} chooses {rival[0]}, and {host.scope.cuda_link} leads to {toolkit}. Name one with --cuda."
        )
    else:
        yield from startup.fragment(host, "cuda", keeps_other_toolkits=b"cuda-[0-9]" not in (script or b""))


def _name_libraries_left_behind(host: Host, toolkit: Toolkit) -> Iterator[Notice]:
    previous = toolkits.selected(host)
    if previous is None or previous == toolkit:
        return
    for name in ("cudnn", "nccl"):
        folders = [previous.lib, *([] if build_fits(previous.version, toolkit.version) else [f"{host.scope.base}/lib"])]
        holding = [folder for folder in (toolkit.lib, *folders) if host.view.glob(f"{escape(folder)}/lib{name}.so*")]
        if holding and holding[0] != toolkit.lib:
            yield Notice(
                f"lib{name} in {holding[0]} went with CUDA {previous.version}. "
                f"CUDA {toolkit.version} needs its own: --{name}."
            )


def _foreign_roots(toolkit: Toolkit, others: list[str]) -> re.Pattern[str]:
    """Matches the folder of any other toolkit in a line of shell, even one that is gone."""
    major = toolkit.version.partition(".")[0]
    gone = rf"(?!{re.escape(toolkit.root)}(?![\w.-]))/usr/local/cuda-(?!{major}(?![\w.-]))[0-9]+(?:\.[0-9]+)?"
    return re.compile(rf"(?<![\w./-])(?:{'|'.join([*map(re.escape, others), gone])})(?![\w.-]|/compat)")


def _retire_exports(host: Host, foreign: re.Pattern[str]) -> Plan:
    link = host.scope.cuda_link
    if re.fullmatch(r"[\w./-]+", link):  # else it would need quotes that depend on the line
        yield from startup.mend_assignments(
            host, _PATH_VARIABLES, lambda each: bool(foreign.search(each.line)), lambda text: foreign.sub(link, text)
        )


def _loader(host: Host, toolkit: Toolkit, others: list[str]) -> Plan:
    view = host.view

    def is_of_another_toolkit(path: str) -> bool:
        if "cuda" not in path and not path.startswith(tuple(others)):  # spares looking up every system folder
            return False
        physical = view.resolve(path)
        is_driver = "compat" in physical.split("/")  # forward-compatibility libraries belong to the driver
        return not is_driver and any(physical.startswith(f"{root}/") for root in others)

    def changes() -> Plan:
        yield from loader.add_folder(host, "cuda", toolkit.lib)
        if others:
            yield from loader.drop_folders(host, is_of_another_toolkit)

    def is_stale() -> bool:
        paths = [path for path in view.glob(f"{escape(toolkit.lib)}/{_RUNTIME}") if view.kind(path) == "file"]
        view.prefetch(Look(path, ("elf",)) for path in paths)
        sonames = {
            name for path in paths if (elf := view.elf(path)) and elf.soname == (name := posixpath.basename(path))
        }
        return loader.lacks(host, toolkit.lib, sonames)

    yield from loader.refreshing(changes(), is_stale)


MODULE = Module("cuda", "Selects one of the installed CUDA toolkits.", Cuda, plan, hints)
