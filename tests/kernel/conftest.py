"""One guest for all tests, as booting takes longest. They need an armhf build in $TIDLD_BUILD."""

import runpy

import pytest
from guest_image import build_guest, make_model
from guest_machine import Guest
from harness import ROOT
from rpc import Client

# The host's port arrives at the guest's own address. Emulated cores can be slow on a busy host.
SETTINGS = """
backend = remoteproc
listen = tcp://10.0.2.15:5729
insecure = yes
boot-timeout-ms = 120000
core-timeout-ms = 120000
"""

data = runpy.run_path(ROOT / "tests/system/conftest.py")["data"]


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Two classifiers of the same shape."""
    return [make_model(tmp_path_factory.mktemp("model"), seed) for seed in (1, 2)]


@pytest.fixture(scope="session")
def booted_guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    with Guest(build_guest(folder, SETTINGS), folder / "console.log") as guest:
        guest.wait_for_boot()
        guest.run("systemctl start tidld || ! journalctl -q | tail -40")
        yield guest
        guest.check_kernel()


@pytest.fixture
def guest(booted_guest):
    """The guest with its service running. Any complaint of its kernel fails the test."""
    yield booted_guest
    booted_guest.check_kernel()


@pytest.fixture
def client(guest):
    """It finds no model loaded: a restarted core gets them all again, which is slow here."""
    with Client(guest.url) as connection:
        for model in connection.call("model.list")["models"]:
            connection.call("model.unload", name=model["name"])
        yield connection
