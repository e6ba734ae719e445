"""Fetches one URL into a file."""

from pathlib import Path

from gpurig.agent.archives import MOST_BYTES
from gpurig.agent.wire import CHUNK
from gpurig.errors import TaskError
from gpurig.planning.host import Source
from gpurig.progress import Progress
from gpurig.sources import http
from gpurig.sources.index import with_address


def download(source: Source, target: Path, progress: Progress) -> None:
    done, url, index = 0, source.location, with_address(source.index) if source.index else None
    with http.get(url, index, request=source.request) as response, target.open("wb") as file:
        stated = response.headers.get("Content-Length", "")
        # Undecoded: a .tgz served as `Content-Encoding: gzip` would else be unpacked, and fail its checksum.
        for chunk in response.raw.stream(CHUNK, decode_content=False):
            done += file.write(chunk)
            progress.transfer(Progress.CONTROLLER, target.name, done, int(stated) if stated.isdecimal() else None)
            progress.check()
            if done > MOST_BYTES:
                raise TaskError(f"{url} is larger than {MOST_BYTES >> 30} GiB, the limit.")
