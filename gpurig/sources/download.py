"""Fetches one URL into a file."""

from pathlib import Path

from gpurig.agent.archives import MOST_BYTES
from gpurig.agent.wire import CHUNK
from gpurig.errors import TaskError
from gpurig.planning.host import Index
from gpurig.progress import Progress
from gpurig.sources import http


def download(url: str, index: Index | None, target: Path, progress: Progress) -> None:
    done = 0
    with http.get(url, index) as response, target.open("wb") as file:
        stated = response.headers.get("Content-Length", "")
        # Undecoded: a .tgz served as `Content-Encoding: gzip` would else be unpacked, and fail its checksum.
        for chunk in response.raw.stream(CHUNK, decode_content=False):
            done += file.write(chunk)
            progress.transfer(Progress.CONTROLLER, target.name, done, int(stated) if stated.isdecimal() else None)
            progress.check()
            if done > MOST_BYTES:
                raise TaskError(f"{url} is larger than {MOST_BYTES >> 30} GiB, the limit.")
