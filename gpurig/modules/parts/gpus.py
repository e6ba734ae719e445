"""NVIDIA's cards and driver, as the kernel tells of them. It needs no nvidia-smi, nor a driver to find the cards."""

import contextlib
import posixpath
import re
from typing import Any

from gpurig.errors import TaskError
from gpurig.modules.parts import toolkits
from gpurig.planning.host import Host
from gpurig.planning.view import Look, View

DRIVER_VERSION = Look("/proc/driver/nvidia/version", ("content",))

_DEVICES = "/sys/bus/pci/devices"
_CARDS = "/proc/driver/nvidia/gpus"


def driver_version(view: View) -> str | None:
    found = re.search(r"\s([0-9]+(\.[0-9]+)+)\s", _text(view, DRIVER_VERSION.path))
    return found[1] if found else None


def describe(host: Host) -> dict[str, Any]:
    view, patterns = (
        host.view,
        [f"{_CARDS}/*/information", *(f"{_DEVICES}/*/{name}" for name in ("vendor", "class", "device"))],
    )
    view.prefetch(
        [DRIVER_VERSION, *(Look(each, ("content",), pattern=True) for each in patterns), *toolkits.hints(host)]
    )
    devices = [
        {
            "bus_id": bus,
            "device_id": _text(view, f"{_DEVICES}/{bus}/device").removeprefix("0x"),
            "name": _model(view, bus),
        }
        for bus in map(posixpath.basename, view.glob(f"{_DEVICES}/*"))
        # Class 03 is a display or 3D controller; NVIDIA's other devices are sound and bridges.
        if _text(view, f"{_DEVICES}/{bus}/vendor") == "0x10de"
        and _text(view, f"{_DEVICES}/{bus}/class").startswith("0x03")
    ]
    toolkit = toolkits.selected(host)
    return {
        "count": len(devices),
        "devices": devices,
        "driver_version": driver_version(view),
        "cuda_version": toolkit.version if toolkit else None,
    }


def _model(view: View, bus: str) -> str | None:
    found = re.search(r"(?m)^Model:\s*(.+)", _text(view, f"{_CARDS}/{bus}/information"))
    return found[1].strip() if found else None


def _text(view: View, path: str) -> str:
    with contextlib.suppress(TaskError):
        return (view.read(path) or b"").decode(errors="replace").strip()
    return ""
