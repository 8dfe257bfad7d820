"""Makes TFLite models for tests, and runs them in LiteRT."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int8": 9}


class Tensor(int):
    """An index, as against a number that is to become a constant."""


class Net:
    """net.CONV_2D(x, weights, options=("Conv2D", {...})) adds an operator, giving its output."""

    def __init__(self, shape=(1, 11, 14, 6), **quantised):
        self.rng = np.random.default_rng(0)
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.x = self.tensor(shape, **quantised)
        self.graph.inputs = [self.x]

    def random(self, *shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def tensor(self, shape, dtype="float32", scale=None, zero=0, axis=0):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = TYPES[dtype]
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(scale).tolist()
            tensor.quantization.zeroPoint = [zero] * np.size(scale)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1)

    def constant(self, values, **quantised):
        array = np.asarray(values)
        narrower = {"float64": np.float32, "int64": np.int32}
        array = array.astype(narrower.get(array.dtype.name, array.dtype))
        index = self.tensor(array.shape, array.dtype.name, **quantised)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def __getattr__(self, kind):
        def add(*operands, options=None, count=1, custom=None, **output):
            code, operator = schema.OperatorCodeT(), schema.OperatorT()
            code.builtinCode = getattr(schema.BuiltinOperator, "CUSTOM" if custom else kind)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            if custom:
                code.customCode, operator.customOptions = kind, list(custom)
            if options:
                name, settings = options[0] + "Options", options[1]
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
                operator.builtinOptions = getattr(schema, name + "T")(**settings)
            operator.opcodeIndex = len(self.model.operatorCodes)
            operator.inputs = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]
            operator.outputs = [self.tensor((), **output) for _ in range(count)]
            self.model.operatorCodes.append(code)
            self.graph.operators.append(operator)
            return operator.outputs[0] if count == 1 else operator.outputs

        return add

    def file(self, outputs):
        self.graph.outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def run_litert(content, picture):
    """Real outputs by name, for a real input in the model's own layout."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    custom = b"Convolution2DTransposeBias" in content  # which only the default delegate has
    interpreter = Interpreter(
        model_content=content,
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.AUTO if custom else plain,
    )
    interpreter.allocate_tensors()
    (port,) = interpreter.get_input_details()
    scale, zero = port["quantization"]
    if scale:
        limits = np.iinfo(port["dtype"])
        picture = np.clip(np.round(picture / scale + zero), limits.min, limits.max)
    interpreter.set_tensor(port["index"], picture.astype(port["dtype"]))
    interpreter.invoke()
    outputs = {}
    for port in interpreter.get_output_details():
        scale, zero = port["quantization"]
        values = interpreter.get_tensor(port["index"]).astype(np.float32)
        outputs[port["name"]] = (values - zero) * scale if scale else values
    return outputs
