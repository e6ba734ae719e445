"""Which CUDA goes with which driver and library."""

from gpurig.catalog.versions import numbers

# The first driver branch of each CUDA major version (NVIDIA's CUDA release notes), newest first. These are also
# the majors for which NVIDIA publishes cuDNN and NCCL wheels.
FIRST_DRIVER = {"13": 580, "12": 525, "11": 450}


def majors_for_driver(branch: int | None) -> list[str]:
    return [major for major, first in FIRST_DRIVER.items() if branch is None or branch >= first]


def build_fits(built_for: str, cuda: str) -> bool:
    """From CUDA 11 a library serves its whole major version; before that, only its own minor one."""
    build, installed = numbers(built_for), numbers(cuda)
    compared = 1 if build[0] >= 11 else min(2, len(build), len(installed))
    return build[:compared] == installed[:compared]


def decode(number: int) -> str:
    """CUDA_VERSION and cudaRuntimeGetVersion() give 12040 for 12.4."""
    return f"{number // 1000}.{number % 1000 // 10}"
