"""The journal's bounds."""

import pytest

from gpurig.agent import journal
from gpurig.agent.memo import Memo


def kept_after(folder, sizes):
    opened = journal.Journal(str(folder), Memo(str(folder)))
    opened.lock(0, lambda: None)
    for number, size in enumerate(sizes):
        run = opened.open_run(str(number))
        run.record("1", {})
        with open(run.path("1-0"), "wb") as saved:
            saved.truncate(size)
    opened.close()
    return [int(run.id) for run in opened.runs()]


@pytest.mark.parametrize(
    ("sizes", "kept"),
    [([0] * 53, list(range(3, 53))), ([3 << 30] * 4, [2, 3]), ([0, 9 << 30], [1])],
    ids=["50 runs", "8 GiB", "never the newest"],
)
def test_old_runs_go(tmp_path, sizes, kept):
    assert kept_after(tmp_path / "state", sizes) == kept
