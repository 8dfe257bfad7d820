"""Wherever one of TI's models is cut, the answer is that of the uncut run."""

import csv
import math

import pytest

MODELS = [
    "j11_v2",
    "j11_v2_dense",
    "j11_prelu",
    "j11_cifar",
    "j11_controlLayers",
    "squeeze1_1",
    "jdetnet",
    "jseg21",
    "mnist_lenet",
]


@pytest.mark.heavy
@pytest.mark.parametrize("name", MODELS)
def test_every_cut_point(data, client, name):
    with open(data / "tidl/expected/index.tsv", newline="") as index:
        case = next(row for row in csv.DictReader(index, delimiter="\t") if row["name"] == name)
    net, param, frames = (
        (data / "tidl" / case[key]).read_bytes() for key in ("net", "param", "input")
    )

    def load(groups):
        return client.call("model.load", name="cut", net=net, param=param, groups=groups)

    def answer_and_delete(model):
        size = sum(math.prod(tensor["shape"]) for tensor in model["inputs"])
        frame = {"format": "raw", "data": frames[:size].ljust(size, b"\0")}
        result = client.call("infer", model="cut", input=frame)
        assert len(result["timing"]["groups"]) == len(model["groups"])
        client.call("model.unload", name="cut")
        client.call("model.delete", name="cut", version=model["version"])
        return result["outputs"]

    whole = client.call("model.load", name="cut", net=net, param=param)
    last = max(group["last"] for group in whole["groups"])
    client.call("model.unload", name="cut")
    uncut = answer_and_delete(load([{"first": 1, "last": last, "core": "eve"}]))
    for cut in range(1, last):
        second = "dsp" if cut % 2 else "cpu"
        groups = [
            {"first": 1, "last": cut, "core": "eve"},
            {"first": cut + 1, "last": last, "core": second},
        ]
        assert answer_and_delete(load(groups)) == uncut, f"cut after layer {cut}"
    singly = [{"first": layer, "last": layer, "core": "eve"} for layer in range(1, last + 1)]
    assert answer_and_delete(load(singly)) == uncut
