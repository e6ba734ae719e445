"""Playbook modules: plain functions from arguments and a view of the host to changes."""

from typing import Any

from gpurig.modules import (
    apt,
    command,
    conda_config,
    copy,
    cuda,
    cudnn,
    dnf,
    env,
    file,
    get_url,
    lines,
    nccl,
    package,
    pip,
    pip_config,
    service,
    unarchive,
    values,
)
from gpurig.planning.module import Module

_ALL: list[Module[Any]] = [
    *(pip_config.MODULE, conda_config.MODULE, cuda.MODULE, cudnn.MODULE, nccl.MODULE, env.MODULE),
    *(file.MODULE, copy.COPY, copy.TEMPLATE, lines.LINE, lines.BLOCK, get_url.MODULE, unarchive.MODULE),
    *(command.COMMAND, command.SHELL, package.MODULE, apt.MODULE, dnf.DNF, dnf.YUM, pip.MODULE, service.MODULE),
    *(values.ASSERT, values.DEBUG, values.SET_FACT),
]
MODULES = {module.name: module for module in _ALL}
