"""The mirror files for a machine that gpurig does not reach."""

from gpurig.catalog.mirrors import UPSTREAM
from gpurig.formats import condarc, pip_conf, uv_toml
from gpurig.modules.conda_config import CondaConfig
from gpurig.modules.pip_config import PipConfig

# Each file's name, and where its user puts it.
PLACES = {
    "linux": {"pip.conf": "~/.config/pip/pip.conf", "uv.toml": "~/.config/uv/uv.toml", ".condarc": "~/.condarc"},
    "macos": {"pip.conf": "~/.config/pip/pip.conf", "uv.toml": "~/.config/uv/uv.toml", ".condarc": "~/.condarc"},
    "windows": {
        "pip.ini": r"%APPDATA%\pip\pip.ini",
        "uv.toml": r"%APPDATA%\uv\uv.toml",
        ".condarc": r"%USERPROFILE%\.condarc",
    },
}


def rendered(system: str, pip: PipConfig | None, conda: CondaConfig | None, existing: dict[str, str]) -> dict[str, str]:
    """The new text of each file, merged into the existing one as on a host. Empty text means no file."""
    pip_name, uv_name, conda_name = PLACES[system]
    texts = {}
    if pip and pip.wanted:
        url = None if pip.wanted == UPSTREAM else pip.wanted
        texts[pip_name] = pip_conf.with_index(existing.get(pip_name, ""), url)
        texts[uv_name] = uv_toml.with_index(existing.get(uv_name, ""), url)
    if conda:
        texts[conda_name] = condarc.with_settings(existing.get(conda_name, ""), conda.settings)
    return texts
