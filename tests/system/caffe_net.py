"""Makes Caffe models for tests."""

import numpy as np
from float_graph import Graph

INPUT = 'input: "data" input_shape { dim: 1 dim: 4 dim: 11 dim: 14 }\n'


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array, form):
    shape = field(7, field(1, b"".join(map(varint, array.shape))))
    if form == "v1":
        sizes = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(field(i + 1, size) for i, size in enumerate(sizes))
    if form == "unpacked":
        return shape + b"".join(varint(5 << 3 | 5) + x.tobytes() for x in array.ravel())
    if form == "double":
        return shape + field(8, array.astype("<f8").tobytes())
    if form.startswith("raw"):
        code, dtype = {"raw64": (0, "<f8"), "raw32": (1, "<f4"), "raw16": (2, "<f2")}[form]
        return shape + field(10, code) + field(12, array.astype(dtype).tobytes())
    return shape + field(5, array.tobytes())


def caffemodel(layers, form="float"):
    layer_number, name_number, blob_number = (2, 4, 6) if form == "v1" else (100, 1, 7)
    return b"".join(
        field(
            layer_number,
            field(name_number, name.encode())
            + b"".join(field(blob_number, blob(np.asarray(a, np.float32), form)) for a in arrays),
        )
        for name, arrays in layers.items()
    )


def layer(name, kind, bottoms="data", settings="", tops=None):
    wires = [f'bottom: "{b}"' for b in bottoms.split()] + [
        f'top: "{t}"' for t in (tops or name).split()
    ]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {settings} }}\n'


def conv(name="conv", bottom="data", settings="num_output: 4 kernel_size: 3", kind="Convolution"):
    return layer(name, kind, bottom, f"convolution_param {{ {settings} }}")


def random(*shape):
    """Values that float16 holds exactly."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float16).astype(np.float32)


def pool(settings):
    return layer("pool", "Pooling", "data", f"pooling_param {{ {settings} }}")


def result(path):
    graph = Graph(path)
    (out,) = graph.run(graph.noise()).values()
    return out
