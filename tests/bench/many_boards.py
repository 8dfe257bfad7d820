"""Frames a second from one paced daemon and from three, through nanomsg and through HAProxy.

Usage: many_boards.py [MODEL [PARAM]]. Without a model it uses a generated classifier.
The exit status is 1 if three daemons give less than 2.7 times one.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from fleet import HAPROXY, haproxy, server_options
from harness import Daemon, Model, run

TARGET = 2.7
SECONDS = 8  # long enough that filling and draining the pipeline count for little


def frames_per_second(servers):
    done = run("tidlctl", *server_options(servers), "--json", "bench", "m", "--seconds", SECONDS)
    return json.loads(done.stdout)["frames_per_second"]


def main():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = sys.argv[1:] or [Model.make(folder / "model", side=96).folder]
        flags = ("--pace", "--cores", "eve=1,dsp=1")
        daemons = [stack.enter_context(Daemon(folder / f"{n}.log", *flags)) for n in range(3)]
        run("tidlctl", *server_options(daemons), "load", "m", *model)

        one = frames_per_second(daemons[:1])
        rates = {"three, through nanomsg": frames_per_second(daemons)}
        if HAPROXY:
            with haproxy(folder, daemons) as url:
                rates["three, through HAProxy"] = frames_per_second([url] * 3)

    print(f"{'one daemon':24}{one:8.1f} frames/s")
    for title, rate in rates.items():
        print(f"{title:24}{rate:8.1f} frames/s  {rate / one:.2f}x (target {TARGET}x)")
    return int(min(rates.values()) < TARGET * one)


if __name__ == "__main__":
    sys.exit(main())
