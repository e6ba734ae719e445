"""What OpenSSH's configuration says about one hop."""

import getpass
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from gpurig.connections.target import Target
from gpurig.errors import Unreachable

_DEFAULTS = {
    "port": ["22"],
    "identityfile": ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
    "stricthostkeychecking": ["ask"],
}


@dataclass(frozen=True)
class Hop:
    address: str
    port: int
    user: str
    key_name: str  # as known_hosts spells it
    identity_files: tuple[str, ...]
    identities_only: bool
    agent_socket: str | None
    known_hosts_files: tuple[str, ...]  # new keys go into the first
    accepts_new_keys: bool
    jumps: tuple[str, ...]
    proxy_command: str | None


def ssh_arguments(target: Target) -> list[str]:
    arguments = []
    for flag, value in (("-F", target.ssh_config), ("-p", target.port), ("-l", target.user), ("-i", target.key_file)):
        if value is not None:
            arguments += [flag, str(value)]
    return [*arguments, *target.ssh_arguments, "--", target.address]


def resolve(target: Target) -> Hop:
    # paramiko's parser knows no Include and little of Match, so it serves only where ssh is not installed.
    options = {**_DEFAULTS, **(_from_openssh(target) if shutil.which("ssh") else _from_paramiko(target))}

    def single(name: str) -> str | None:
        value = options.get(name, ["none"])[0]
        return None if value.lower() == "none" else value

    address, port, user = options["hostname"][0], int(options["port"][0]), options["user"][0]
    tokens = {"h": address, "p": str(port), "r": user, "n": target.address, "u": getpass.getuser(), "%": "%"}
    tokens["d"] = os.path.expanduser("~")

    def expand(text: str) -> str:
        return os.path.expanduser(re.sub(r"%(.)", lambda match: tokens.get(match[1], match[0]), text))

    agent = single("identityagent") if "identityagent" in options else "SSH_AUTH_SOCK"
    if agent and agent.lstrip("$") == "SSH_AUTH_SOCK":
        agent = os.environ.get("SSH_AUTH_SOCK")
    known_hosts = f"{single('userknownhostsfile') or os.devnull} {single('globalknownhostsfile') or ''}"
    jumps, proxy_command = single("proxyjump"), single("proxycommand")
    return Hop(
        address=address,
        port=port,
        user=user,
        key_name=(single("hostkeyalias") or (address if port == 22 else f"[{address}]:{port}")).lower(),
        identity_files=tuple(filter(os.path.exists, map(expand, options["identityfile"]))),
        identities_only=single("identitiesonly") == "yes",
        agent_socket=expand(agent) if agent else None,
        known_hosts_files=tuple(map(expand, re.split(r"\s+(?=[/~])", known_hosts.strip()))),
        accepts_new_keys=single("stricthostkeychecking") in ("accept-new", "no", "false", "off"),
        jumps=tuple(jumps.split(",")) if jumps else (),
        proxy_command=expand(proxy_command) if proxy_command else None,
    )


def _from_openssh(target: Target) -> Mapping[str, list[str]]:
    result = subprocess.run(["ssh", "-G", *ssh_arguments(target)], stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        raise Unreachable(f"ssh rejects this host's settings: {result.stderr.decode(errors='replace').strip()[:400]}")
    options: dict[str, list[str]] = {}
    for line in os.fsdecode(result.stdout).splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return options


def _from_paramiko(target: Target) -> Mapping[str, list[str]]:
    import paramiko

    overrides = [f"User {target.user}"] * bool(target.user) + [f"Port {target.port}"] * bool(target.port)
    overrides += [f'IdentityFile "{target.key_file}"'] * bool(target.key_file)
    words = iter(target.ssh_arguments)
    for word in words:
        if word[:2] not in ("-o", "-J"):
            raise Unreachable(f"The ssh argument {word} needs OpenSSH's client. Install it.")
        overrides.append(("ProxyJump " if word[:2] == "-J" else "") + (word[2:] or next(words, "")))
    path = target.ssh_config or os.path.expanduser("~/.ssh/config")
    text = "\n".join(["Host *", *overrides, "Host *", ""])
    if os.path.exists(path):
        with open(path, encoding="utf-8", errors="replace") as file:
            text += file.read()
    try:
        found = {"user": getpass.getuser(), **paramiko.SSHConfig.from_text(text).lookup(target.address)}
    except paramiko.SSHException as error:
        raise Unreachable(f"{path}: {error}") from None
    return {name: value if isinstance(value, list) else [str(value)] for name, value in found.items()}
