"""ONNX's own cases for single operators, from the installed package: each is right or refused."""

import json
import warnings

import numpy as np
import onnx
import pytest
from harness import run
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.heavy

READ = """
    Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast CastLike Ceil Celu Clip
    Concat Constant ConstantOfShape Conv ConvTranspose Cos DepthToSpace DequantizeLinear Div Dropout
    Elu Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm GlobalAveragePool GlobalMaxPool Greater
    GreaterOrEqual HardSigmoid HardSwish Identity LeakyRelu Less LessOrEqual Log LogSoftmax
    LpNormalization MatMul Max MaxPool Mean Min Mish Mod Mul Neg Not Or PRelu Pad Pow QuantizeLinear
    Range Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Resize Round ScatterND Selu Shape Sigmoid Sign Sin Size Slice
    Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tanh ThresholdedRelu
    Tile Transpose Unsqueeze Upsample Where Xor ConvInteger MatMulInteger QLinearConv QLinearMatMul
    GatherND DynamicQuantizeLinear GroupNormalization InstanceNormalization LayerNormalization
    LRN"""


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value


def is_numbers(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = node.collect_testcases()
    chosen = []
    for case in every:
        given, expected = ([as_array(v) for v in values] for values in case.data_sets[0])
        nodes = case.model.graph.node
        if (
            len(nodes) == 1
            and nodes[0].op_type in READ.split()
            and all(map(is_numbers, given + expected))
        ):
            chosen.append((case, [np.asarray(v) for v in given], np.asarray(expected[0])))
    return chosen


def rebuild(case, given, expected, way):
    """The case as a network of one input, and that input. None where the way does not suit it."""
    graph = case.model.graph
    names = [port.name for port in graph.input]
    constants = dict(zip(names, given))
    before, after, output = [], [], graph.output[0].name
    if way == "constant":
        x = np.zeros((1, expected.size), np.float32)
        constants["_flat"] = np.array([1, -1])
        after = [
            helper.make_node("Cast", [output], ["_real"], to=TensorProto.FLOAT),
            helper.make_node("Reshape", ["_real", "_flat"], ["_row"]),
            helper.make_node("Add", ["_x", "_row"], [output := "_y"]),
        ]
    else:
        first = constants.pop(names[0]) if names else None
        if first is None or np.abs(first.astype(float)).max(initial=0) > 2**24:
            return None
        if way == "planes" and (first.ndim != 4 or len(first) != 1 or first.shape[1] > 4):
            return None
        x = first.astype(np.float32).reshape(first.shape if way == "planes" else (1, first.size))
        constants["_shape"] = np.array(first.shape, np.int64)
        kind = helper.np_dtype_to_tensor_dtype(first.dtype)
        before = [
            helper.make_node("Reshape", ["_x", "_shape"], ["_shaped"]),
            helper.make_node("Cast", ["_shaped"], [names[0]], to=kind),
        ]
    network = helper.make_graph(
        [*before, *graph.node, *after],
        "case",
        [helper.make_tensor_value_info("_x", TensorProto.FLOAT, x.shape)],
        [helper.make_empty_tensor_value_info(output)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(network, opset_imports=case.model.opset_import), x


# How many cases must be accepted, so that refusing them all cannot pass.
@pytest.mark.parametrize(("way", "least"), [("constant", 570), ("tail", 600), ("planes", 83)])
def test_case_is_right_or_refused(cases, tmp_path, way, least):
    right, wrong, refused = [], [], []
    for case, given, expected in cases:
        rebuilt = rebuild(case, given, expected, way)
        if not rebuilt:
            continue
        model, given, made = tmp_path / "net.onnx", tmp_path / "in", tmp_path / "out"
        onnx.save(rebuilt[0], model)
        rebuilt[1].tofile(given)
        done = run("float-run", model, "--input", given, "--out", made, status=None)
        assert done.returncode in (0, 1), case.name
        if done.returncode:
            refused.append(f"{case.name}: {done.stderr.replace(str(model), '').strip()[:170]}")
            continue
        ours, report = np.fromfile(made, np.float32), json.loads(done.stdout)
        shape = tuple(report["outputs"][0]["shape"])
        same = ours.size == expected.size and np.allclose(
            ours,
            expected.astype(np.float32).ravel(),
            rtol=case.rtol,
            atol=2e-3 if expected.dtype == np.float16 else 1e-5,
            equal_nan=True,
        )
        same &= way == "constant" or not report["tail"] or shape == expected.shape
        (right if same else wrong).append(case.name)
    print(*refused, f"{way}: {len(right)} right, {len(refused)} refused", sep="\n")
    assert wrong == []
    assert len(right) >= least
