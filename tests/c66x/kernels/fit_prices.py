"""Fits the prices in engine/dsp/cycles.h to simulated layers.

    c66x-kernels work NETWORK... >work.csv
    python fit_prices.py work.csv [MORE.csv...]

Prints each network's error with the present prices, and with prices fitted to the other networks
alone. Then prints the prices that all of them give.
"""

import csv
import re
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
HEADER = Path(__file__).resolve().parents[3] / "engine/dsp/cycles.h"

# A layer's error counts relative to its cycles, but a tiny layer does not outweigh its network.
SHARE_OF_NETWORK = 0.01
# Kinds of work that always come together, or seldom at all, stay near their present prices.
PULL_TO_PRESENT = 0.1


def fit(work: Floats, cycles: Floats, scale: Floats, present: Floats) -> Floats:
    """Least squares in each price's ratio to the present one. None falls below a tenth."""
    rows = np.vstack([work * present / scale[:, None], PULL_TO_PRESENT * np.eye(len(present))])
    wanted = np.concatenate([cycles / scale, np.full(len(present), PULL_TO_PRESENT)])
    ratios, free = np.full(len(present), 0.1), np.full(len(present), True)
    while True:
        rest = wanted - rows[:, ~free] @ ratios[~free]
        ratios[free] = np.linalg.lstsq(rows[:, free], rest, rcond=None)[0]
        if ratios.min() >= 0.1:
            return np.asarray(ratios * present)
        free &= ratios >= 0.1
        ratios[~free] = 0.1


def main(paths: list[str]) -> None:
    prices = dict(re.findall(r"X\((\w+), ([\d.]+)\)", HEADER.read_text()))
    layers = [row for path in paths for row in csv.DictReader(Path(path).read_text().splitlines())]
    present = np.array([float(price) for price in prices.values()])
    work = np.array([[float(layer[term]) for term in prices] for layer in layers])
    cycles = np.array([float(layer["cycles"]) for layer in layers])
    networks = np.array([layer["network"] for layer in layers])
    modes = np.array([layer["mode"] for layer in layers])
    totals = {name: cycles[networks == name].sum() / 2 for name in dict.fromkeys(networks)}
    scale = cycles + SHARE_OF_NETWORK * np.array([totals[name] for name in networks])

    print(f"{'network':24}{'mode':8}{'Mcycles':>9}{'present':>9}{'left out':>10}")
    for name in totals:
        others = networks != name
        without = fit(work[others], cycles[others], scale[others], present)
        for mode in "stored", "frame":
            own = ~others & (modes == mode)
            true = cycles[own].sum()
            errors = [(work[own] @ each).sum() / true - 1 for each in (present, without)]
            print(
                f"{Path(name).name:24}{mode:8}{true / 1e6:9.1f}{errors[0]:+9.1%}{errors[1]:+10.1%}"
            )
    for term, price in zip(prices, fit(work, cycles, scale, present), strict=True):
        print(f"X({term}, {float(f'{price:.3g}'):g})")


if __name__ == "__main__":
    main(sys.argv[1:])
