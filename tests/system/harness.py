"""The built programs, and a daemon as a child process. conftest.py makes fixtures of these."""

import contextlib
import io
import os
import pty
import random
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
DEMO = ROOT / "deploy/demo"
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


def http_flags():
    return ("--http", "127.0.0.1:0") if has_http() else ()


def environment(extra=None):
    """Ours, without the settings of whoever runs the tests."""
    private = ("TIDLD_SERVER", "TIDLD_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS")
    ours = {name: value for name, value in os.environ.items() if name not in private}
    return ours | {name: str(value) for name, value in (extra or {}).items()}


def file_of(image, kind, **options):
    """The bytes of a Pillow image, saved as a JPEG, a PNG or the like."""
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def execute(*words, status=0, env=None, text=True, timeout=WAIT_SECONDS, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=text,
        timeout=timeout,
        env=environment(env),
        check=False,
        **options,
    )
    errors = done.stderr if text else done.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(errors), errors
    assert status in (None, done.returncode), (
        f"{words[0]} exited with {done.returncode}:\n{done.stdout[-2000:]}{errors}"
    )
    return done


def run(name, *words, **options):
    """The same for a program of the build."""
    return execute(program(name), *words, **options)


def output_of(*words, **options):
    return execute(*words, **options).stdout


def process_status(process, field):
    """A number in /proc/PID/status. Sizes there are in kilobytes."""
    text = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"^{field}:\s+(\d+)", text, re.M)[1])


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
        return cls.read(folder)

    @classmethod
    def read(cls, folder):
        names = ("net.bin", "param.bin", "frame.y")
        return cls(folder, *((folder / name).read_bytes() for name in names))

    @property
    def files(self):
        """As arguments of model.load."""
        return {"net": self.net, "param": self.param}

    def noise(self, seed):
        """Another frame."""
        return random.Random(seed).randbytes(len(self.frame))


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


class Service:
    """A process with a `log_path`, whose `stop` ends a `with` block."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")


class Daemon(Service):
    """A tidld that is ready. Unless `flags` has --listen, it listens on a free loopback port.

    As a context manager it stops at the end.
    """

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
        return process_status(self.process, "VmRSS") * 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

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
