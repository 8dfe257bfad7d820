"""The daemon's tensors as NumPy arrays, and pictures to send it."""

import numpy as np
from web import picture

DTYPES = {"u8": "u1", "s8": "i1", "f32": "<f4"}
PNG = {"format": "png", "data": picture(size=(192, 128))}


def elements(tensor):
    return np.frombuffer(tensor["data"], DTYPES[tensor["dtype"]])


def real_values(tensor):
    return elements(tensor) * tensor["scale"]


def noise(shape, seed=1):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def grey(width=64, height=48, seed=1):
    data = noise(width * height, seed).tobytes()
    return {"format": "gray", "width": width, "height": height, "data": data}


def output_bytes(result):
    return [output["data"] for output in result["outputs"]]
