"""Opens and runs a source with the importer's float graph, and runs it in other frameworks."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import run


class Graph:
    def __init__(self, *words):
        self.words = words
        report = json.loads(run("float-run", *words).stdout)
        self.nodes, self.warnings = report["nodes"], report["warnings"]
        self.tail, self.description = report["tail"], report["description"]
        self.inputs, self.outputs, self.advised_cut = (
            {tensor["name"]: tuple(tensor["shape"]) for tensor in report[key]}
            for key in ("inputs", "outputs", "advised_cut")
        )
        self.shapes = {t["name"]: tuple(t["shape"]) for n in self.nodes for t in n["outputs"]}
        self.types = [node["type"] for node in self.nodes if node["type"] != "Input"]
        self.unsupported = [node["name"] for node in self.nodes if node["reason"]]

    def importable(self):
        """Itself, or what is left with the advised --outputs."""
        if not self.unsupported:
            return self
        return Graph(*self.words, "--outputs", ",".join(self.advised_cut))

    def noise(self, seed=0):
        (shape,) = self.inputs.values()
        return np.random.default_rng(seed).normal(size=(1, *shape)).astype(np.float32)

    def run(self, picture):
        with tempfile.TemporaryDirectory() as folder:
            given, made = Path(folder, "in"), Path(folder, "out")
            picture.astype(np.float32).tofile(given)
            run("float-run", *self.words, "--input", given, "--out", made)
            values = np.fromfile(made, np.float32)
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.outputs.values()])
        pieces = np.split(values, ends[:-1])
        return {n: v.reshape(shape) for (n, shape), v in zip(self.outputs.items(), pieces)}


def refusal(*words):
    return run("float-run", *words, status=1).stderr


def assert_agrees(ours, theirs, tolerance=1e-4):
    """To that share of the output's range, and in shape but for axes of size one."""
    assert ours.squeeze().shape == theirs.squeeze().shape
    span = float(np.ptp(theirs)) or float(np.abs(theirs).max())
    assert span > 0, "the reference is all zeros, so the comparison would mean nothing"
    error = np.abs(ours.ravel() - theirs.ravel()).max() / span
    assert error <= tolerance
    return error


def run_onnxruntime(model, picture, names):
    """`picture` is NCHW whatever the model takes."""
    model = onnx.load_from_string(model.SerializeToString())
    del model.graph.output[:]
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (port,) = session.get_inputs()
    if len(port.shape) == 3 and picture.shape[1:] == (port.shape[2], *port.shape[:2]):
        picture = picture[0].transpose(1, 2, 0)
    elif len(port.shape) != 4:
        picture = picture.reshape(-1, *port.shape[1:])
    elif port.shape[1] != picture.shape[1]:
        picture = picture.transpose(0, 2, 3, 1)
    return dict(zip(names, session.run(list(names), {port.name: picture})))


def assert_agrees_with_onnxruntime(graph, model, picture):
    theirs = run_onnxruntime(model, picture, graph.outputs)
    assert not graph.tail or graph.outputs == {name: v.shape for name, v in theirs.items()}
    return max(assert_agrees(ours, theirs[name]) for name, ours in graph.run(picture).items())


def assert_agrees_with_opencv(graph, prototxt, weights, picture):
    import cv2  # slow to load, and few tests need it

    cv2.setNumThreads(1)
    as_buffer = [np.frombuffer(content, np.uint8) for content in (prototxt.encode(), weights)]
    net = cv2.dnn.readNetFromCaffe(*as_buffer)
    net.enableFusion(False)
    net.enableWinograd(False)
    net.setInput(picture)
    last_writer = {t["name"]: n for n in graph.nodes for t in n["outputs"]}
    errors = []
    for name, ours in graph.run(picture).items():
        writer = last_writer.get(name, {"name": name, "type": "tail"})
        theirs = net.forward(writer["name"])
        if writer["type"] == "Detection":
            ours, theirs = (best_first(rows.reshape(-1, 7)) for rows in (ours, theirs))
        errors.append(assert_agrees(ours, theirs))
    return max(errors)


def best_first(rows):
    rows = rows[(rows[:, 0] >= 0) & (rows[:, 2] > 0)]
    return rows[np.argsort(-rows[:, 2], kind="stable")]
