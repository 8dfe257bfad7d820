"""Makes ONNX models for tests."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

END = 2**63 - 1  # of a slice that takes the rest


def save_text(path, text, **constants):
    """Writes a model from ONNX's text form, with these arrays as its initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 13]> {text}')
    model.graph.initializer.extend(initializer(name, value) for name, value in constants.items())
    onnx.save(model, path)
    return path


def initializer(name, values):
    array = np.asarray(values)
    return numpy_helper.from_array(np.float32(array) if array.dtype == np.float64 else array, name)


class Net:
    """net.Conv(x, weights, pads=...) adds a node. Lists and arrays become initializers."""

    def __init__(self, opset=13, shape=(1, 6, 11, 14)):
        self.opset, self.shape = opset, shape
        self.nodes, self.constants = [], []
        self.rng = np.random.default_rng(opset)

    def random(self, *shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(initializer(f"c{len(self.constants)}", operand))
        return self.constants[-1].name

    def __getattr__(self, kind):
        def add(*operands, count=1, **attributes):
            name = f"{kind}{len(self.nodes)}"
            outputs = [f"{name}:{i}" for i in range(count)]
            inputs = [self.name_of(operand) for operand in operands]
            self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
            return outputs[0] if count == 1 else outputs

        return add

    def moved(self, kind, since, x, other=None, **settings):
        """An operator whose attributes became inputs in opset `since`."""
        if self.opset < since:
            return getattr(self, kind)(x, **settings, **(other or {}))
        return getattr(self, kind)(x, *settings.values(), **(other or {}))

    def conv(self, x, inputs=6, outputs=5, kernel=(3, 3), group=1, **attributes):
        weights = self.random(outputs, inputs // group, *kernel)
        return self.Conv(x, weights, self.random(outputs), group=group, **attributes)

    def dense(self, x, inputs):
        return self.Gemm(x, self.random(7, inputs), self.random(7), transB=1)

    def shuffle(self, x):
        grouped = self.Transpose(self.Reshape(x, [1, 2, 3, 11, 14]), perm=[0, 2, 1, 3, 4])
        return self.Reshape(grouped, [1, -1, 11, 14])

    def enlarge(self, x, rows, columns, mode="nearest"):
        scales = [1.0, 1.0, float(rows), float(columns)]
        if self.opset < 10:
            return self.moved("Upsample", 9, x, {"mode": mode}, scales=scales)
        roi = [np.zeros(0, np.float32)] if self.opset > 10 else []
        return self.Resize(x, *roi, scales, mode=mode)

    def model(self, outputs):
        outputs = [outputs] if isinstance(outputs, str) else outputs
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8
        )


def nhwc(n, x):
    return n.Transpose(x, perm=[0, 2, 3, 1])


def nchw(n, x):
    return n.Transpose(x, perm=[0, 3, 1, 2])
