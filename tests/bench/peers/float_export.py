"""A loaded TIDL network as a float ONNX model, for other runtimes to run.

A DetectionOutput is left out with its Concats and Flattens, so an SSD ends at its heads.
"""

import json

import numpy as np
import onnx
from harness import run
from onnx import TensorProto, helper, numpy_helper

RELU, RELU6 = 1, 3
MAXIMUM = 1
SUM = 1


class Exporter:
    def __init__(self, net_path, param_path):
        net = json.loads(run("bench-describe", net_path, param_path).stdout)
        self.layers, self.tensors = net["layers"], net["tensors"]
        self.param = param_path.read_bytes()
        self.nodes, self.constants = [], []
        self.names = {}  # ONNX's, by tensor index
        self.input = self.tensors[self.layers[0]["outputs"][0]]
        self.outputs = self.final_tensors()

    def producer(self, tensor):
        return next(i for i, layer in enumerate(self.layers) if tensor in layer["outputs"])

    def final_tensors(self):
        def heads(tensor):
            layer = self.layers[self.producer(tensor)]
            if layer["type"] not in ("DetectionOutput", "Concat", "Flatten"):
                return [tensor]
            return [head for source in layer["inputs"] for head in heads(source)]

        ends = [t for layer in self.layers if layer["type"] == "Data" for t in layer["inputs"]]
        return [t for end in ends for t in (heads(end) if self.is_boxes(end) else [end])]

    def is_boxes(self, tensor):
        return self.tensors[tensor]["dtype"] == "f32"

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, kind, *inputs, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def real(self, params, dtype=None):
        dtype = dtype or f"<u{params['width']}"
        stored = np.frombuffer(self.param, dtype, params["count"], params["offset"])
        return ((stored.astype(float) - params["zero"]) * 256 / max(params["q"], 1)).astype("f4")

    def bias(self, layer, shape=(-1,)):
        biases = layer["biases"]
        return [self.constant(self.real(biases, "<i2").reshape(shape))] if biases["count"] else []

    def convolution(self, layer, x, in_shape, out_shape):
        groups = layer["groups"]
        weights = self.real(layer["weights"]).reshape(out_shape[0], -1, *layer["kernel"])
        if layer["type"] == "Deconv2D":
            by_group = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
            weights = by_group.reshape(in_shape[0], -1, *layer["kernel"])
        return self.node(
            "ConvTranspose" if layer["type"] == "Deconv2D" else "Conv",
            x,
            self.constant(weights),
            *self.bias(layer),
            group=groups,
            kernel_shape=layer["kernel"],
            strides=layer["stride"],
            dilations=layer["dilation"],
            pads=layer["pad"] * 2,
        )

    def pooling(self, layer, x, kernel, stride, pad):
        kind = "MaxPool" if layer["pooling"] == MAXIMUM else "AveragePool"
        if not kernel[1]:
            return self.node(f"Global{kind}", x)
        return self.node(kind, x, kernel_shape=kernel, strides=stride, pads=pad * 2, ceil_mode=1)

    def compute(self, layer, inputs):
        kind, x = layer["type"], inputs[0]
        in_shape = self.tensors[layer["inputs"][0]]["shape"]
        out_shape = self.tensors[layer["outputs"][0]]["shape"]
        if kind in ("Convolution", "Deconv2D"):
            return self.convolution(layer, x, in_shape, out_shape)
        if kind == "Pooling":
            return self.pooling(layer, x, layer["kernel"], layer["stride"], layer["pad"])
        if kind == "BatchNorm":
            scales = self.constant(self.real(layer["weights"]).reshape(-1, 1, 1))
            return self.node("Add", self.node("Mul", x, scales), *self.bias(layer, (-1, 1, 1)))
        if kind == "InnerProduct":
            weights = self.constant(self.real(layer["weights"]).reshape(out_shape[2], -1))
            return self.node("Gemm", self.node("Flatten", x), weights, *self.bias(layer), transB=1)
        if kind == "EltWise" and layer["op"] == SUM:
            return self.node("Add", *inputs)
        if kind == "Concat":
            return self.node("Concat", *inputs, axis=1)
        if kind == "SoftMax":
            return self.node("Softmax", self.node("Flatten", x))
        if kind == "ArgMax":
            return self.node("ArgMax", x, axis=1)
        if kind in ("Flatten", "ReLU"):
            return self.node("Flatten" if kind == "Flatten" else "Relu", x)
        raise NotImplementedError(f"no export of {kind}")

    def name_of(self, tensor):
        if tensor in self.names:
            return self.names[tensor]
        layer = self.layers[self.producer(tensor)]
        if layer["type"] == "Data":
            return "input"
        x = self.compute(layer, [self.name_of(source) for source in layer["inputs"]])
        has_weights = layer["weights"]["count"] > 0
        if layer["activation"] == RELU6:
            x = self.node("Clip", x, *(self.constant(np.float32(end)) for end in (0, 6)))
        elif layer["activation"] == RELU or (has_weights and self.tensors[tensor]["dtype"] == "u8"):
            x = self.node("Relu", x)
        if layer["type"] == "Convolution" and layer["pooling"]:
            x = self.pooling(layer, x, [2, 2], [2, 2], [0, 0])
        self.names[tensor] = x
        return x

    def model(self):
        outputs = [onnx.ValueInfoProto(name=self.name_of(tensor)) for tensor in self.outputs]
        shape = [1, *self.input["shape"]]
        inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self.nodes, "exported", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)

    def real_input(self, frame):
        elements = np.frombuffer(frame, "i1" if self.input["dtype"] == "s8" else "u1")
        return (elements.astype("f4") * 256 / self.input["q"]).reshape(1, *self.input["shape"])
