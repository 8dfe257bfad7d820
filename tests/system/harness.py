"""The built programs, and a daemon as a child process. conftest.py makes fixtures of these."""

import io
import os
import pty
import re
import resource
import signal
import subprocess
import termios
import time
from dataclasses import dataclass
from pathlib import Path

from rpc import WAIT_SECONDS, Client, SpClient

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIDLD_BUILD", ROOT / "build")).resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|runtime error:")
ADMIN, USER = "s3cret-of-the-admin", "s3cret-of-a-camera"  # in the `tokens` fixture


def program(name):
    """The path of a product's program or of a test's."""
    for folder in (BUILD / "bin", BUILD / "tests" / "bin"):
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(f"{name} is not in {BUILD}; build it, or set TIDLD_BUILD")


def build_option(name):
    """Its value in the build's CMake cache; empty if it has none."""
    cache = BUILD / "CMakeCache.txt"
    found = cache.exists() and re.search(rf"^{name}:\w+=(.*)$", cache.read_text(), re.M)
    return found[1] if found else ""


def sanitizers():
    """The build's TIDLD_SANITIZE, such as "address,undefined"; empty for none."""
    return build_option("TIDLD_SANITIZE")


def has_http():
    return build_option("TIDLD_HTTP").upper() not in ("OFF", "0", "NO", "N", "FALSE")


def environment(extra=None):
    """Ours, without the settings of whoever runs the tests."""
    private = ("TIDLD_SERVER", "TIDLD_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS")
    return {k: v for k, v in os.environ.items() if k not in private} | (extra or {})


def file_of(image, kind, **options):
    """The bytes of a Pillow image, saved as a JPEG, a PNG or the like."""
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def run(name, *words, status=0, env=None, text=True, **options):
    """Runs a program to its end and checks its exit status, unless that is None."""
    done = subprocess.run(
        [program(name), *map(str, words)],
        capture_output=True,
        text=text,
        timeout=WAIT_SECONDS,
        env=environment(env),
        check=False,
        **options,
    )
    errors = done.stderr if text else done.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(errors), errors
    assert status in (None, done.returncode), f"{name} exited with {done.returncode}:\n{errors}"
    return done


def allow_many_files():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + WAIT_SECONDS
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


@dataclass(frozen=True)
class Model:
    """A folder with net.bin, param.bin and frame.y, and the bytes of each."""

    folder: Path
    net: bytes
    param: bytes
    frame: bytes

    @classmethod
    def make(cls, folder, kind="classifier", seed=1, side=None):
        folder.mkdir(parents=True, exist_ok=True)
        run("make-model", kind, folder, "--seed", seed, *(["--side", side] if side else []))
        files = (folder / name for name in ("net.bin", "param.bin", "frame.y"))
        return cls(folder, *(file.read_bytes() for file in files))


def on_terminal(*words, env=None, size=(0, 0)):
    """What tidlctl writes to a terminal of (rows, columns)."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, size)
    settings = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""} | (env or {})
    with subprocess.Popen([program("tidlctl"), *words], stdout=theirs, env=environment(settings)):
        os.close(theirs)
        text = b""
        try:
            while chunk := os.read(ours, 4096):
                text += chunk
        except OSError:  # how a terminal ends
            pass
    os.close(ours)
    return text.decode()


class Daemon:
    """A tidld that is ready. Unless `flags` has --listen, it listens on a free loopback port."""

    def __init__(self, log_path, *flags, env=None, listen=True, wrapper=(), **popen_options):
        words = [str(flag) for flag in flags]
        if listen and "--listen" not in words:
            words += ["--listen", "tcp://127.0.0.1:0"]
        self.log_path = log_path
        self.clients = []
        self.killed = False
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, program("tidld"), *words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(env),
                **popen_options,
            )
        try:
            self.wait_for_log(r"\bready with ")
        except BaseException:
            self.kill()
            raise
        self.urls = re.findall(r"listening on ((?:tcp|ipc)://.*)", self.log)
        self.url = self.urls[0]

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, pattern):
        def look():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not ended, f"tidld exited with {self.process.returncode}:\n{self.log}"
            return found

        return wait_until(look, f"'{pattern}' in the log")

    def connect(self, token=None, sp=False, url=None):
        """A new client, which is closed with the daemon."""
        self.clients.append((SpClient if sp else Client)(url or self.url, token))
        return self.clients[-1]

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def kill(self):
        self.killed = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM, and checks for a clean exit. It may be called again."""
        for client in self.clients:
            client.close()
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            raise
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert self.killed or status == 0, f"tidld exited with {status}:\n{self.log}"
