"""Asks the controller's own pip for its settings."""

import ast
import functools
import os
import re
import subprocess
import sys

from gpurig.errors import TaskError


def setting(key: str) -> str | None:
    found = _configuration()
    return next(
        (found[name] for section in (":env:", "install", "global") if (name := f"{section}.{key}") in found), None
    )


@functools.cache
def upstream_index() -> str:
    """The address that pip uses when nothing overrides it."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    usage = _pip("download", "--help", environment=clean | {"PIP_CONFIG_FILE": os.devnull, "COLUMNS": "1000"})
    found = re.search(r"--index-url.*?\(default:? (https?://[^\s)]+)", usage, re.S)
    if found is None:
        raise TaskError("pip does not say what its default index is. Name one with --pip-index or --mirror.")
    return found[1]


@functools.cache
def _configuration() -> dict[str, str]:
    listing = _pip("config", "list", environment=dict(os.environ))
    return {key: ast.literal_eval(value) for key, value in re.findall(r"(?m)^([^=\s]+)=('.*'|\".*\")$", listing)}


def _pip(*arguments: str, environment: dict[str, str]) -> str:
    command = [sys.executable, "-I", "-m", "pip", *arguments]
    plain = environment | {"NO_COLOR": "1"}
    return subprocess.run(command, env=plain, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
