"""Real ansible-core, as the judge of what Ansible's words mean."""

import os
import subprocess
import sys
from pathlib import Path


def ansible(program, *arguments, folder, check=True, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    settings = {"home": folder / ".ansible", "pipelining": 1, "nocolor": 1, **settings}
    environment |= {f"ANSIBLE_{name.upper()}": str(value) for name, value in settings.items()}
    done = subprocess.run(
        [Path(sys.executable).with_name(f"ansible-{program}"), *map(str, arguments)],
        cwd=folder,
        env=environment | {"LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done
