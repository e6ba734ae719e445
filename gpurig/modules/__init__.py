"""Playbook modules: plain functions from arguments and a view of the host to changes."""

from typing import Any

from gpurig.modules import command, conda_config, cuda, cudnn, nccl, pip_config
from gpurig.planning.module import Module

MODULES: dict[str, Module[Any]] = {
    module.name: module
    for module in (
        pip_config.MODULE,
        conda_config.MODULE,
        cuda.MODULE,
        cudnn.MODULE,
        nccl.MODULE,
        command.COMMAND,
        command.SHELL,
    )
}
