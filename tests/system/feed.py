"""`tidlctl infer` on a pipe that the test fills at its own pace."""

import json
import subprocess
import threading

from harness import SANITIZER_REPORT, environment, program, wait_until
from rpc import WAIT_SECONDS


def noise_frames(model, count):
    return [model.noise(seed) for seed in range(count)]


def outputs_of(client, name, frames):
    """What --out must hold for these frames."""
    results = (client.infer(name, frame) for frame in frames)
    return b"".join(output["data"] for result in results for output in result["outputs"])


class Feed:
    """`results` grows as tidlctl prints them."""

    def __init__(self, *words):
        self.process = subprocess.Popen(
            [program("tidlctl"), "--json", *map(str, words)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(),
        )
        self.results = []
        self.reader = threading.Thread(target=self.read_results)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.reader.join()
        self.process.__exit__(*details)

    def read_results(self):
        for line in self.process.stdout:
            self.results.append(json.loads(line))

    def send(self, frames):
        for frame in frames:
            self.process.stdin.write(frame)
            self.process.stdin.flush()

    def wait_for(self, count):
        wait_until(lambda: len(self.results) >= count or not self.reader.is_alive(), "results")
        assert len(self.results) >= count, self.results[-1:]

    def finish(self, status=0):
        """Ends the input, checks the exit status and returns standard error."""
        self.process.stdin.close()
        self.process.wait(WAIT_SECONDS)
        self.reader.join()
        errors = self.process.stderr.read().decode()
        assert not SANITIZER_REPORT.search(errors), errors
        assert self.process.returncode == status, errors
        return errors
