"""The networks that the benchmarks run, and their tables. Imported ones are kept between runs."""

import csv
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "system"))
from harness import BUILD, ROOT, program

DATA = Path(os.environ.get("TIDLD_TEST_DATA", ROOT.parent / "shared"))
WORK = BUILD / "bench-peers"


class Prototxt:
    """A Caffe classifier of 224x224 pictures, layer by layer. Each call returns its output."""

    def __init__(self):
        self.lines = ['input: "data" input_shape { dim: 1 dim: 3 dim: 224 dim: 224 }']

    def layer(self, kind, inputs, settings=""):
        name = f"{kind.lower()}{len(self.lines)}"
        bottoms = " ".join(f'bottom: "{bottom}"' for bottom in inputs)
        head = f'name: "{name}" type: "{kind}" {bottoms} top: "{name}"'
        self.lines.append(f"layer {{ {head} {settings} }}")
        return name

    def conv(self, x, outputs, kernel, stride=1, groups=1, relu=True):
        window = f"kernel_size: {kernel} stride: {stride} pad: {kernel // 2}"
        settings = f"convolution_param {{ num_output: {outputs} group: {groups} {window} }}"
        x = self.layer("Convolution", [x], settings)
        return self.layer("ReLU", [x]) if relu else x

    def classify(self, x):
        x = self.layer("Pooling", [x], "pooling_param { pool: AVE global_pooling: true }")
        self.layer("InnerProduct", [x], "inner_product_param { num_output: 1000 }")
        return "\n".join(self.lines)


def resnet18():
    net = Prototxt()
    x = net.conv("data", 64, 7, 2)
    x = net.layer("Pooling", [x], "pooling_param { pool: MAX kernel_size: 3 stride: 2 }")
    for block in range(8):
        width, stride = 64 << block // 2, 2 if block in (2, 4, 6) else 1
        branch = net.conv(net.conv(x, width, 3, stride), width, 3, relu=False)
        shortcut = x if stride == 1 else net.conv(x, width, 1, stride, relu=False)
        x = net.layer("ReLU", [net.layer("Eltwise", [branch, shortcut])])
    return net.classify(x)


def mobilenet_v2():
    net = Prototxt()
    x = net.conv(net.conv(net.conv("data", 32, 3, 2), 32, 3, groups=32), 16, 1, relu=False)
    inputs = 16
    stages = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for outputs, blocks, stride in stages:
        for block in range(blocks):
            wide = 6 * inputs
            y = net.conv(net.conv(x, wide, 1), wide, 3, 1 if block else stride, wide)
            y = net.conv(y, outputs, 1, relu=False)
            x, inputs = net.layer("Eltwise", [x, y]) if block else y, outputs
    return net.classify(net.conv(x, 1280, 1))


TI_MODELS = ("j11_v2_dense", "j11_v2", "squeeze1_1", "jdetnet", "jseg21")
WRITTEN = {"resnet18": resnet18, "mobilenet_v2": mobilenet_v2}
SOURCES = {
    "mobilenet": DATA / "cases" / "3-mobilenet.prototxt",
    "residual": DATA / "cases" / "2-residual.prototxt",
    **{name: WORK / f"{name}.prototxt" for name in WRITTEN},
    "yolox_nano": DATA / "models" / "onnx" / "yolox_nano.onnx",
}
NAMES = (*TI_MODELS, *SOURCES)


def import_network(name):
    source = SOURCES[name]
    if name in WRITTEN:
        source.write_text(WRITTEN[name]())
    how = ["--preset", "yolox", "--force"] if source.suffix == ".onnx" else ["--random-weights"]
    pictures = [DATA / "models" / "pictures" / f"{n}.ppm" for n in ("astronaut", "coffee")]
    how += ["--weight-bits", "8", "--calibrate", *pictures]
    words = [program("tidlctl"), "import", source, "-o", WORK / name, *how]
    subprocess.run(words, check=True, capture_output=True)


def network_files(name):
    """net.bin, param.bin, and a file that starts with a frame or else None."""
    WORK.mkdir(exist_ok=True)
    if name in SOURCES:
        if not (WORK / name / "net.bin").exists():
            import_network(name)
        return WORK / name / "net.bin", WORK / name / "param.bin", None
    with open(DATA / "tidl" / "expected" / "index.tsv") as index:
        row = next(row for row in csv.DictReader(index, delimiter="\t") if row["name"] == name)
    return tuple(DATA / "tidl" / row[key] for key in ("net", "param", "input"))


def print_table(title, columns, rows):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")
