"""How time and memory grow from a network's usual frame to ten times its area.

    tests/bench/scaling.py NET PARAM [--range frame]

It stretches the shapes in net.bin, so it suits networks whose sizes halve evenly, as JacintoNet11's
and JSegNet's do.
"""

import argparse
import contextlib
import random
import statistics
import struct
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Daemon, Model

HEADER, RECORD, FIRST_OUTPUT_HEIGHT = 32, 1892, 1044 + 44
STRETCHES = ((1, 1), (2, 2), (2, 5))


def stretched(net, down, across):
    net = bytearray(net)
    for layer in range(*struct.unpack_from("<i", net)):
        at = HEADER + RECORD * layer + FIRST_OUTPUT_HEIGHT
        height, width = struct.unpack_from("<2i", net, at)
        if height > 1:
            struct.pack_into("<2i", net, at, height * down, width * across)
    return bytes(net)


class ServedSize:
    def __init__(self, stack, log, model, range_mode):
        self.daemon = stack.enter_context(Daemon(log, "--cores", "cpu=1"))
        self.client = self.daemon.connect()
        loaded = self.client.load("net", model, range=range_mode, groups="auto")
        self.shape = loaded["inputs"][0]["shape"]
        self.frame = random.Random(1).randbytes(loaded["frame_bytes"])
        self.times = []

    def measure(self):
        answers = [self.client.infer("net", self.frame) for _ in range(2)]
        self.times.append(answers[-1]["timing"]["run_us"] / 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", type=Path)
    parser.add_argument("param", type=Path)
    parser.add_argument("--range", default="stored")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    net, param = arguments.net.read_bytes(), arguments.param.read_bytes()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        sizes = []
        for i, stretch in enumerate(STRETCHES):
            model = Model(None, stretched(net, *stretch), param, None)
            sizes.append(ServedSize(stack, Path(folder, f"{i}.log"), model, arguments.range))
        for _ in range(arguments.rounds):
            for each in sizes:
                each.measure()
        for each, (down, across) in zip(sizes, STRETCHES):
            time = statistics.median(each.times)
            growth = statistics.median(a / b for a, b in zip(each.times, sizes[0].times))
            memory, usual = each.daemon.resident_bytes(), sizes[0].daemon.resident_bytes()
            print(
                f"{each.shape[2]}x{each.shape[1]}: {down * across}x the pixels,"
                f" {growth:.1f}x the time ({time:.1f} ms),"
                f" {memory / usual:.1f}x the memory ({memory / 2**20:.0f} MB)"
            )


if __name__ == "__main__":
    main()
