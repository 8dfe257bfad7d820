"""A 1080p picture to a network's input: tidld against OpenCV, one thread each.

Usage: picture_to_tensor.py [PICTURE]. The two take turns, and processor time is what counts.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

ROUNDS = 30
BUILD = Path(os.environ.get("TIDLD_BUILD", Path(__file__).parents[2] / "build"))


def compare(kind, data, to_bgr, ti_type, size, resized):
    ours, theirs = [], []
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data.tobytes())
        command = [BUILD / "tests/bin/bench_preprocess", file.name, kind, ti_type, *size]
        for _ in range(ROUNDS):
            ours.append(float(subprocess.check_output(list(map(str, command))).split()[-1]))
            for _ in range(3):
                start = time.process_time()
                cv2.resize(to_bgr(data), resized, interpolation=cv2.INTER_AREA)
            theirs.append(time.process_time() - start)
    low, middle, high = statistics.quantiles(a / b for a, b in zip(ours, theirs, strict=True))
    print(
        f"{kind} to {size[0]}x{size[1]}, type {ti_type}: "
        f"tidld {1e3 * statistics.median(ours):.2f} ms, "
        f"OpenCV {1e3 * statistics.median(theirs):.2f} ms, "
        f"ratio {middle:.2f} (quartiles {low:.2f} to {high:.2f})"
    )


def main():
    cv2.setNumThreads(1)
    random = np.random.default_rng(1)
    noise = random.integers(0, 256, (135, 240, 3), np.uint8)
    picture = cv2.imread(sys.argv[1]) if len(sys.argv) > 1 else noise
    if picture is None:
        sys.exit(f"cannot read {sys.argv[1]}")
    jpeg = cv2.imencode(".jpg", cv2.resize(picture, (1920, 1080)))[1]
    decode = partial(cv2.imdecode, flags=cv2.IMREAD_COLOR)
    compare("jpeg", jpeg, decode, 0, (224, 224), (256, 256))
    compare("jpeg", jpeg, decode, 4, (224, 224), (224, 224))
    for kind, shape, code in [
        ("nv12", (1620, 1920), cv2.COLOR_YUV2BGR_NV12),
        ("yuyv", (1080, 1920, 2), cv2.COLOR_YUV2BGR_YUYV),
    ]:
        frame = random.integers(0, 256, shape, np.uint8)
        for size in (768, 320), (224, 224):
            compare(kind, frame, partial(cv2.cvtColor, code=code), 4, size, size)


if __name__ == "__main__":
    main()
