"""A 1080p JPEG to a 224x224 tensor: tidld against OpenCV's imdecode and resize, one thread each.

Usage: jpeg_to_tensor.py [PICTURE]. The two take turns, and processor time is what counts.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

ROUNDS = 30
BUILD = Path(os.environ.get("TIDLD_BUILD", Path(__file__).parents[2] / "build"))


def main() -> None:
    cv2.setNumThreads(1)
    noise = np.random.default_rng(1).integers(0, 256, (135, 240, 3), np.uint8)
    picture = cv2.imread(sys.argv[1]) if len(sys.argv) > 1 else noise
    if picture is None:
        sys.exit(f"cannot read {sys.argv[1]}")
    jpeg = cv2.imencode(".jpg", cv2.resize(picture, (1920, 1080)))[1]
    with tempfile.NamedTemporaryFile(suffix=".jpg") as file:
        Path(file.name).write_bytes(jpeg.tobytes())
        command = [str(BUILD / "tests/bin/bench_jpeg"), file.name]
        for ti_type, side in ((0, 256), (4, 224)):
            ours, theirs = [], []
            for _ in range(ROUNDS):
                lines = subprocess.check_output(command, input=f"{ti_type}\n" * 3, text=True)
                ours.append(float(lines.split()[-1]))
                for _ in range(3):
                    start = time.process_time()
                    decoded = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
                    assert decoded is not None
                    cv2.resize(decoded, (side, side), interpolation=cv2.INTER_AREA)
                theirs.append(time.process_time() - start)
            low, middle, high = statistics.quantiles(
                a / b for a, b in zip(ours, theirs, strict=True)
            )
            print(
                f"type {ti_type}: tidld {1e3 * statistics.median(ours):.1f} ms, "
                f"OpenCV {1e3 * statistics.median(theirs):.1f} ms, "
                f"ratio {middle:.2f} (quartiles {low:.2f} to {high:.2f})"
            )


if __name__ == "__main__":
    main()
