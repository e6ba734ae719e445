"""Reruns 10 and 200 file tasks on one SSH host, with gpurig and with Ansible, which uses pipelining."""

import contextlib
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support import ansible
from tests.support.cli import Gpurig
from tests.support.hosts import Lab

REPEATS = 5  # of gpurig's rerun; Ansible's takes minutes, and runs once


def tasks(count: int) -> list[dict[str, str]]:
    """Equal shares of five modules."""
    return [
        task
        for folder in (f"/srv/{number}" for number in range(count // 5))
        for task in (
            {"file": f"path={folder} state=directory owner=guest mode=0755"},
            {"copy": f"src=plain dest={folder}/plain"},
            {"template": f"src=page.j2 dest={folder}/page"},
            {"lineinfile": f"path={folder}/lines line=a=1 regexp=^a= create=yes"},
            {"blockinfile": f"path={folder}/block block=text create=yes"},
        )
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Lab(Path(scratch, "lab"))) as lab:
        folder, (host,) = Path(scratch), lab.start()
        gpurig = Gpurig(folder)
        for name, text in {"plain": "text\n", "page.j2": "{{ inventory_hostname }}\n", "hosts": host.name}.items():
            (folder / name).write_text(text)
        for count in (10, 200):
            playbook = gpurig.playbook(*tasks(count), become=True, gather_facts=False)
            runs, seconds = [], []
            for _ in range(1 + REPEATS):
                started = time.monotonic()
                runs.append(gpurig("apply", playbook, *host.flags, "--json").host)
                seconds.append(time.monotonic() - started)
            started = time.monotonic()
            outcomes = ansible.playbook(playbook, "hosts", lab.ssh_config, folder=folder)
            theirs, ours = time.monotonic() - started, statistics.median(seconds[1:])
            if [each[1] for each in outcomes] != ["ok"] * count or runs[-1]["status"] != "ok":
                sys.exit(f"A rerun changed something: {json.dumps(outcomes)}")
            print(
                f"{count:3} tasks   gpurig first {seconds[0]:.2f} s, rerun {ours:.2f} s in {runs[-1]['round_trips']} "
                f"round trips   Ansible rerun {theirs:.1f} s   ratio {theirs / ours:.0f}"
            )


if __name__ == "__main__":
    main()
