"""Loads a library in a child process on the host: without its parts, cuDNN aborts whoever asks for its version."""

import json
import signal
from dataclasses import dataclass

from gpurig.catalog import cuda
from gpurig.errors import TaskError
from gpurig.modules.parts.library_kind import LibraryKind
from gpurig.planning.changes import Outcome, Program
from gpurig.planning.host import Host

# Runs on Python 3.6. Old releases lack some of these functions, and 0 stands for "not known".
_PROBE = """
import ctypes, json, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
name, stem = sys.argv[1:]
try:
    library = ctypes.CDLL(name)
except OSError as error:
    sys.exit(str(error))
number, cuda = ctypes.c_int(), 0
if hasattr(library, "ncclGetVersion"):
    library.ncclGetVersion(ctypes.byref(number))
if hasattr(library, "cudnnGetVersion"):
    number.value = library.cudnnGetVersion()
if hasattr(library, "cudnnGetCudartVersion"):
    cuda = library.cudnnGetCudartVersion()
with open("/proc/self/maps", errors="replace") as maps:
    paths = [line.split(None, 5)[-1].strip() for line in maps if "/" + stem in line]
print(json.dumps([number.value, cuda, (paths + [name])[0]]))
"""


@dataclass(frozen=True)
class Loaded:
    version: str | None
    cuda: str | None
    path: str


def program(host: Host, kind: LibraryKind, name: str, folders: list[str]) -> Program:
    argv = (host.machine.python, "-I", "-S", "-c", _PROBE, name, kind.stem)
    return Program(argv, environment={"LD_LIBRARY_PATH": ":".join(folders) or None}, timeout=120)


def loaded(kind: LibraryKind, outcome: Outcome) -> Loaded:
    try:
        number, runtime, path = json.loads(outcome.stdout.splitlines()[-1])
    except (IndexError, ValueError, TypeError):
        crash = f" The program died: {signal.strsignal(-outcome.code)}." if outcome.code < 0 else ""
        raise TaskError(f"{kind.title} does not load: {outcome.last_lines().rstrip('.')}.{crash}") from None
    return Loaded(kind.decode(number) if number > 0 else None, cuda.decode(runtime) if runtime > 0 else None, path)
