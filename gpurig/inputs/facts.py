"""A host's facts under Ansible's names."""

import functools
import tempfile
from pathlib import Path
from typing import Any

from gpurig.planning.host import Machine

_NAMES = ["architecture", "hostname", "kernel", "nodename", "os_family", "python_version", "system"]
_NAMES += ["user_dir", "user_id", *(f"distribution{part}" for part in ("", "_major_version", "_release", "_version"))]
FACT_NAMES = frozenset({"ansible_facts", *(f"ansible_{name}" for name in _NAMES)})

_DISTRIBUTIONS = {"rhel": "RedHat", "centos": "CentOS", "almalinux": "AlmaLinux", "amzn": "Amazon", "arch": "Archlinux"}
_DISTRIBUTIONS |= {"oracle": "OracleLinux", "sles": "SLES", "openeuler": "openEuler"}
_FAMILIES = {"debian": "Debian", "ubuntu": "Debian", "suse": "Suse"}
_FAMILIES |= dict.fromkeys(("rhel", "fedora", "centos", "openeuler"), "RedHat")


def facts_of(machine: Machine) -> dict[str, Any]:
    facts = {
        **_distribution(machine.os_release, machine.system),
        "architecture": machine.architecture,
        "hostname": machine.hostname.partition(".")[0],
        "nodename": machine.hostname,
        "kernel": machine.kernel,
        "system": machine.system,
        "python_version": machine.python_version,
        "user_id": machine.account.name,
        "user_dir": machine.account.home,
    }
    return {"ansible_facts": facts, **{f"ansible_{name}": value for name, value in facts.items()}}


@functools.lru_cache(maxsize=64)
def _distribution(os_release: str, system: str) -> dict[str, str]:
    import distro

    # Given only a file, distro fills the gaps from this machine; given a root, it does not.
    with tempfile.TemporaryDirectory() as root:
        Path(root, "etc").mkdir()
        Path(root, "etc/os-release").write_text(os_release, encoding="utf-8", errors="replace")
        found = distro.LinuxDistribution(root_dir=root)
        try:
            identifier, version, codename, like = found.id(), found.version(), found.codename(), found.like()
        except ValueError:  # unbalanced quotes
            identifier = version = codename = like = ""
    name = _DISTRIBUTIONS.get(identifier, identifier.capitalize() or system)
    return {
        "distribution": name,
        "distribution_version": version,
        "distribution_major_version": version.partition(".")[0],
        "distribution_release": codename,
        "os_family": next((_FAMILIES[each] for each in (identifier, *like.split()) if each in _FAMILIES), name),
    }
