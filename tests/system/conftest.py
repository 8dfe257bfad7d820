"""Fixtures for all system tests."""

import contextlib
import functools
import itertools
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from fleet import server_options
from harness import ADMIN, DEMO, ROOT, USER, Daemon, Model, has_http, run, sanitizers
from web import start_web

SHARED = ROOT.parent / "shared"


def pytest_collection_modifyitems(items):
    for marker, is_skipped, reason in [
        ("heavy", sanitizers(), "too slow with sanitizers"),
        ("http", not has_http(), "built with TIDLD_HTTP=OFF"),
    ]:
        for item in items:
            if is_skipped and item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """Each test's own $XDG_STATE_HOME, where a daemon without --store keeps its models."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data. Without it, the test is skipped."""
    for folder in (os.environ.get("TIDLD_TEST_DATA"), SHARED):
        if folder and Path(folder, "tidl").is_dir():
            return Path(folder).resolve()
    if os.environ.get("CI") == "true" and SHARED.exists():
        pytest.fail(f"{SHARED} exists but holds no test data")
    pytest.skip("no test data in $TIDLD_TEST_DATA or ../shared")


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """make_model(kind, seed, side) is a Model that tests share, so leave its folder as it is.

    The kinds are classifier, segmenter, detector, every-layer and random.
    """

    @functools.cache
    def make(kind="classifier", seed=1, side=None):
        return Model.make(tmp_path_factory.mktemp(kind), kind, seed, side)

    return make


@pytest.fixture(scope="session")
def demo_package(tmp_path_factory):
    """The folder of the demo's residual network, imported once. Leave it as it is."""
    folder = tmp_path_factory.mktemp("demo") / "residual"
    flags = ("--scale", "1/255", "--calibrate", "calibration", "--labels", "labels.txt")
    run("tidlctl", "import", "residual.onnx", "-o", folder, *flags, cwd=DEMO)
    return folder


@pytest.fixture
def start_daemon(tmp_path_factory):
    """start_daemon(*flags) is a Daemon. Each must exit cleanly after the test, unless killed."""
    logs = tmp_path_factory.mktemp("logs")
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            log = logs / f"tidld-{next(numbers)}.log"
            return stack.enter_context(Daemon(log, *flags, **options))

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def client(daemon):
    return daemon.connect()


@pytest.fixture
def socket_folder():
    """A folder whose path is short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="tidld-") as folder:
        yield Path(folder)


@pytest.fixture
def ipc_url(socket_folder):
    return f"ipc://{socket_folder}/s"


@pytest.fixture(params=[False, True], ids=["bare", "nanomsg"])
def sp(request):
    """Runs the test in each framing; give it to Daemon.connect."""
    return request.param


@pytest.fixture
def web(start_daemon):
    return start_web(start_daemon)


@dataclass
class Tidlctl:
    """tidlctl(*words, server=DAEMON_OR_URL, status=0) is the finished process; see harness.run."""

    server: object = None

    def __call__(self, *words, server=None, **options):
        server = server or self.server
        return run("tidlctl", *server_options([server] if server else []), *words, **options)

    def json(self, *words, **options):
        return json.loads(self("--json", *words, **options).stdout)


@pytest.fixture(scope="session")
def tidlctl():
    return Tidlctl()


@pytest.fixture
def ctl(daemon):
    """tidlctl with the daemon as its server."""
    return Tidlctl(daemon)


@pytest.fixture
def tokens(tmp_path):
    """A file for --tokens, in which ADMIN may do everything and USER may infer."""
    path = tmp_path / "tokens"
    path.write_text(f"# who may call\nadmin {ADMIN}\n\ninfer {USER}  # the front camera\n")
    path.chmod(0o600)
    return path
