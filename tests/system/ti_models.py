"""TI's trained models in the test data, and the tables of what each layer gives."""

import csv
import zlib

from harness import Model

SMALL = ["j11_cifar", "j11_controlLayers", "mnist_lenet", "mnist_old_layout"]
LARGE = ["j11_v2", "j11_v2_dense", "j11_prelu", "squeeze1_1", "jdetnet", "jseg21"]


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def ti_model(data, name):
    folder = data / "tidl"
    row = next(row for row in table(folder / "expected/index.tsv") if row["name"] == name)
    return Model(folder, *((folder / row[key]).read_bytes() for key in ("net", "param", "input")))


def check_layer(row, tensors):
    """A Slice's outputs are its input in pieces, and each of a Split's is its input."""
    if row["type"] == "Split":
        assert len({tensor["data"] for tensor in tensors}) == 1
        tensors = tensors[:1]
    shape = [sum(tensor["shape"][0] for tensor in tensors), *tensors[0]["shape"][1:]]
    assert "x".join(map(str, shape)) == row["shape"], row
    for tensor in tensors:
        assert (tensor["dtype"], tensor["q"]) == (row["dtype"], int(row["q"])), row
    if row["dtype"] != "f32":
        assert f"{zlib.crc32(b''.join(t['data'] for t in tensors)):08x}" == row["crc32"], row
        assert tensors[0]["scale"] == 256 / tensors[0]["q"]


def check_trace(trace, data, name, mode):
    """A full trace against the table of that model and range mode."""
    rows = table(data / f"tidl/expected/{name}.{mode}.tsv")
    assert {tensor["layer"] for tensor in trace} == {int(row["layer"]) for row in rows}
    for row in rows:
        check_layer(row, [tensor for tensor in trace if tensor["layer"] == int(row["layer"])])
