import pytest
from boards import TiKernel, TiMock


@pytest.fixture
def start_on_ti(start_daemon, tmp_path):
    """start_on_ti(*flags, **settings) is a daemon, with its board as `mock` and `kernel`."""
    started = []
    kernel = TiKernel(tmp_path / "board")

    def start(*flags, **settings):
        mock = TiMock(tmp_path / "board", **settings)
        started.append(start_daemon(*mock.flags, *flags, env=mock.env))
        started[-1].mock, started[-1].kernel = mock, kernel
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()
    kernel.done.set()
    started[-1].mock.check()
