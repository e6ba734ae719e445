import contextlib

import pytest
from hypothesis import settings

from tests.support import real
from tests.support.cli import Gpurig
from tests.support.hosts import Lab
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def gpurig(tmp_path):
    return Gpurig(tmp_path)


@pytest.fixture
def lab(tmp_path):
    with contextlib.closing(Lab(tmp_path / "lab")) as started:
        yield started


@pytest.fixture
def host(lab):
    return lab.start()[0]


@pytest.fixture
def server(tmp_path):
    with contextlib.closing(Server(tmp_path / "www")) as started:
        yield started


@pytest.fixture(scope="session")
def tools():
    return real.tools()
