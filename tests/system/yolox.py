"""YOLOX-nano from the third-party data, for the tests that hold every kind of core to it."""

import json
import subprocess


def import_yolox(tidlctl, data, package):
    """As the README does it. `tidlctl` is the program's path."""
    coco = data / "labelled/coco"
    words = ["--preset", "yolox", "--labels", coco / "classes.txt", "--calibrate"]
    words += sorted((coco / "images").iterdir())[:20]
    source = data / "models/onnx/yolox_nano.onnx"
    subprocess.run([tidlctl, "import", source, "-o", package, *words], check=True)
    return package


def assert_served_bytes_are_the_simulators(tidlctl, data, package, daemon, *load_flags):
    served = [tidlctl, "--server", daemon.url]
    subprocess.run([*served, "load", "yolox", package, *load_flags], check=True)
    picture = data / "models/pictures/astronaut.ppm"
    words = [*served, "--json", "diff", package, "yolox", "--input", picture]
    report = json.loads(subprocess.check_output(words))
    assert report["unmatched"] == 0 and len(report["layers"]) > 200
    assert {layer["verdict"] for layer in report["layers"]} == {"same"}
