"""Kills the daemon with SIGKILL inside its writes to the store, and checks what is left.

    tests/reliability/kills.py [KILLS] [--seed N]

Each kill comes in a random one of the calls that create, write, sync, rename or remove; a write
is left half done. The daemon is also killed while it tidies up after the kill before.
"""

import argparse
import collections
import copy
import itertools
import random
import signal
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from faults import CHANGES, KILL, Faults
from harness import Daemon, Model

MOST_CALLS = {"model.load": 32, "model.delete": 10}  # of one change; the others make 5
MOST_VERSIONS = 4


class Acknowledged:
    """What the daemon has acknowledged about one name."""

    def __init__(self):
        self.contents = {}  # version: (model's index, name in its meta)
        self.active = None
        self.last = 0

    def after(self, method, version, content):
        """The state once this change is made."""
        then = copy.deepcopy(self)
        if method == "model.load":
            then.contents[version], then.last = content, version
        if method == "model.delete":
            del then.contents[version]
        else:
            then.active = version
        return then

    def matches(self, active, versions):
        return (self.active, list(self.contents)) == (active, versions)


class Trial:
    def __init__(self, folder, seed):
        self.folder, self.store, self.rng = folder, folder / "store", random.Random(seed)
        self.models = [Model.make(folder / f"seed{n}", seed=n, side=16) for n in (1, 2, 3)]
        self.faults, self.known = Faults(folder, self.store), Acknowledged()
        self.kills, self.acknowledged, self.names = collections.Counter(), 0, itertools.count()
        self.start()
        self.outputs = []
        for model in self.models:
            self.client.load("other", model)
            self.outputs.append(self.client.infer("other", self.models[0].frame)["outputs"])

    def start(self):
        self.daemon = Daemon(self.folder / "log", "--store", self.store, env=self.faults.env)
        self.client = self.daemon.connect()

    def restart(self):
        self.client.close()
        assert self.daemon.process.wait() == -signal.SIGKILL, self.daemon.log
        if self.rng.random() < 0.2:
            with self.faults.failing(CHANGES, KILL, self.rng.randrange(4)):
                try:
                    self.start()
                    return
                except AssertionError:
                    assert self.faults.has_failed
                    self.kills["start-up"] += 1
        self.start()

    def choose(self):
        """A change as (method, version, content, arguments)."""
        inactive = [each for each in self.known.contents if each != self.known.active]
        if len(self.known.contents) > MOST_VERSIONS:
            method = "model.delete"
        elif inactive and self.rng.random() < 0.4:
            method = self.rng.choice(["model.activate", "model.activate", "model.delete"])
        elif self.known.active and self.rng.random() < 0.1:
            return "model.unload", None, None, {}
        else:
            index, name = self.rng.randrange(len(self.models)), str(next(self.names))
            model = self.models[index]
            arguments = {**model.files, "meta": {"name": name}}
            return "model.load", self.known.last + 1, (index, name), arguments
        version = self.rng.choice(inactive)
        return method, version, None, {"version": version}

    def change(self):
        method, version, content, arguments = self.choose()
        done = self.known.after(method, version, content)
        # A quarter of the changes get through, so that there is something to lose.
        passes = self.rng.randrange(MOST_CALLS.get(method, 5) * 4 // 3 + 1)
        with self.faults.failing(CHANGES, KILL, passes):
            answer = self.client.attempt(method, name="m", **arguments)
        if answer:
            assert answer[0] is None, answer
            assert done.matches(answer[1]["active"], answer[1]["versions"]), answer
            self.known, self.acknowledged = done, self.acknowledged + 1
            return
        assert self.faults.has_failed, self.daemon.log
        self.kills[method] += 1
        self.restart()
        written = copy.deepcopy(done)
        written.active = self.known.active
        self.check([self.known, done, written])

    def check(self, allowed):
        found = {each["name"]: each for each in self.client.call("model.list")["models"]}
        assert found["other"]["versions"] == [1, 2, 3]
        now = found.get("m", {"active": None, "versions": []})
        fitting = [each for each in allowed if each.matches(now["active"], now["versions"])]
        assert fitting, f"{now} after {vars(self.known)}"
        self.known = fitting[0]
        for version, (index, name) in self.known.contents.items():
            answer = self.client.infer("m", self.models[0].frame, version=version)
            assert answer["outputs"] == self.outputs[index]
            assert self.client.call("model.get", name="m", version=version)["meta"]["name"] == name
        assert self.client.call("info")["store"]["damaged"] == 0
        assert not list(self.store.rglob(".*"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kills", nargs="?", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch).resolve(), options.seed)
        try:
            while sum(trial.kills.values()) < options.kills:
                trial.change()
        finally:
            trial.daemon.kill()
    where = ", ".join(f"{count} in {name}" for name, count in trial.kills.most_common())
    print(f"{sum(trial.kills.values())} kills: {where}")
    print(f"{trial.acknowledged} acknowledged changes, none lost; nothing damaged")


if __name__ == "__main__":
    main()
