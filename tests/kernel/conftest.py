"""A guest for each test file, as booting takes longest.

They need an armhf build in $TIDLD_BUILD, with the archive in it as tests/arm.sh leaves it.
"""

import runpy

import pytest
from guest_image import make_model
from harness import ROOT
from rpc import Client

data = runpy.run_path(ROOT / "tests/system/conftest.py")["data"]


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Two classifiers of the same shape."""
    return [make_model(tmp_path_factory.mktemp("model"), seed) for seed in (1, 2)]


@pytest.fixture
def guest(booted_guest):
    """The test file's guest. Any complaint of its kernel fails the test."""
    yield booted_guest
    booted_guest.check_kernel()


@pytest.fixture
def client(guest):
    """It finds no model loaded: a restarted core gets them all again, which is slow here."""
    with Client(guest.url) as connection:
        connection.unload_all()
        yield connection
