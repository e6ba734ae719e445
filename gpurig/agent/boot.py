"""The first code to run on a host: imports the agent from the sources that came over the pipe.

Nothing is written to the host's disk, so a full, read-only or noexec /tmp does not matter.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Dict, Optional

PACKAGE = "gpurig_agent"


class _Importer:
    def __init__(self, sources: Dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> Optional[ModuleSpec]:
        if name.partition(".")[0] != PACKAGE:
            return None
        return ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2] or "__init__"
        exec(compile(self._sources[name], "gpurig/agent/{}.py".format(name), "exec"), vars(module))


def boot(sources: Dict[str, str]) -> None:
    sys.meta_path.insert(0, _Importer(sources))
    importlib.import_module(PACKAGE + ".main").main(int(sys.argv[1]), sys.argv[2])
