"""Records a store, a package and calls with their answers, which every later release must honour.

    tests/compatibility/record.py NAME

It writes NAME.tar.xz and NAME.jsonl beside itself. Add a recording when a format grows, and never
replace one. The package is the demo's network, whose data is credited in deploy/demo/README.md.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import DEMO, ROOT, Daemon, Model, run
from recording import arguments_of, record_of

HERE = ROOT / "tests" / "compatibility"
FRAME = {"format": "raw", "data": {"file": "pair/frame.y"}}
PICTURE = {"format": "png", "data": {"file": "picture.png"}}
PAIR = {"net": {"file": "pair/net.bin"}, "param": {"file": "pair/param.bin"}}
SMALL = {"name": "small"}
OPTIONS = {
    "range": "frame",
    "groups": [{"first": 1, "last": 4, "core": "eve"}, {"first": 5, "last": 7, "core": "cpu"}],
    "meta": {"labels": ["é", "<b>"], "preprocess": {"ti_type": 4}, "unknown": [1]},
}

CALLS = [
    ("ping", {}),
    ("info", {}),
    ("model.list", {}),
    ("model.get", {"name": "fashion"}),
    ("infer", {"model": "fashion", "input": PICTURE}),
    ("infer", {"model": "small", "input": FRAME, "trace": [4, 6], "deadline_ms": 600000}),
    ("infer", {"model": "small", "input": {**FRAME, "format": "rgb", "width": 32, "height": 8}}),
    ("stats", {"model": "small", "reset": True}),
    ("infer", {"model": "small", "version": 1, "input": FRAME, "latest": True, "core": 0}),
    ("model.load", {**SMALL, **PAIR, **OPTIONS}),
    ("model.rollback", {**SMALL, "from": 2}),
    ("model.load", {**SMALL, **PAIR, "groups": "1-7:cpu", "activate": False}),
    ("model.activate", {**SMALL, "version": 4}),
    ("model.delete", {**SMALL, "version": 1}),
    ("model.unload", SMALL),
    ("infer", {"model": "small", "input": FRAME}),
    ("infer", {"model": "fashion", "input": FRAME}),
    ("infer", {"model": "small", "version": 2, "input": FRAME, "deadline_ms": 0}),
    ("model.load", {**SMALL, **PAIR, "net": PICTURE["data"]}),
    ("train", {}),
]


def fill(folder):
    """The store has an active, a previous and a deleted version."""
    Model.make(folder / "pair", side=16)
    shutil.copy(min((DEMO / "samples").iterdir()), folder / "picture.png")
    options = ["--scale", "1/255", "--calibrate", "calibration", "--labels", "labels.txt"]
    run("tidlctl", "import", "depthwise.onnx", "-o", folder / "package", *options, cwd=DEMO)
    with Daemon(folder.parent / "log", "--store", folder / "store") as daemon:
        run("tidlctl", "--server", daemon.url, "load", "fashion", folder / "package")
        client, files = daemon.connect(), arguments_of(PAIR, folder)
        for options in ({}, OPTIONS, {"range": "frame", "activate": False}):
            client.call("model.load", **SMALL, **files, **options)
        client.call("model.delete", **SMALL, version=3)


def record_calls(folder, out):
    with Daemon(folder.parent / "log", "--store", folder / "store") as daemon:
        client = daemon.connect()
        for method, arguments in CALLS:
            error, result = map(
                record_of, client.attempt(method, **arguments_of(arguments, folder))
            )
            if method == "info":
                result["version"] = {"any": "text"}
            line = {"method": method, "arguments": arguments, "error": error, "result": result}
            print(json.dumps(line, separators=(",", ":")), file=out)


def without_owner(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main(name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "recording"
        fill(folder)
        with tarfile.open(HERE / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(folder, ".", filter=without_owner)
        with open(HERE / f"{name}.jsonl", "x") as out:
            record_calls(folder, out)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 and sys.argv[1][0] != "-" else __doc__)
