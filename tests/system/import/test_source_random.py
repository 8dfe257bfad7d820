"""Random graphs of ONNX operators against ONNX Runtime, for what no single operator shows."""

import os

import numpy as np
import onnx
import pytest
from float_graph import Graph, run_onnxruntime
from onnx_net import Net

TRIALS = 20 * int(os.environ.get("TIDLD_TEST_PERCENT", "100")) // 100


class Grower:
    """Each step takes a tensor and its shape, and gives another, or None if it does not suit."""

    def __init__(self, seed):
        self.net, self.rng = Net(18, (1, 4, 6, 6)), np.random.default_rng(seed)
        self.tensors = [("x", self.net.shape)]

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def axis(self, shape):
        return int(self.rng.integers(len(shape)))

    def transpose(self, x, shape):
        order = self.rng.permutation(len(shape)).tolist()
        if len(shape) == 4 and self.rng.random() < 0.7:
            order = self.pick([[0, 2, 3, 1], [0, 3, 1, 2]])
        return self.net.Transpose(x, perm=order), tuple(shape[i] for i in order)

    def reshape(self, x, shape):
        left, sizes = int(np.prod(shape)), [1]
        for _ in range(self.rng.integers(4)):
            sizes.append(self.pick([d for d in range(1, 13) if left % d == 0]))
            left //= sizes[-1]
        return self.net.Reshape(x, [*sizes, left]), (*sizes, left)

    def slice(self, x, shape):
        axis, step = self.axis(shape), self.pick([1, 1, 2, -1])
        start = int(self.rng.integers(shape[axis]))
        end = int(self.rng.integers(start, shape[axis])) + 1 if step > 0 else -9999
        size = len(range(shape[axis])[start:end:step])
        return self.net.Slice(x, [start], [end], [axis], [step]), resized(shape, axis, size)

    def gather(self, x, shape):
        axis = self.axis(shape)
        indexes = self.rng.integers(-shape[axis], shape[axis], 3)
        return self.net.Gather(x, indexes, axis=axis), resized(shape, axis, 3)

    def pad(self, x, shape):
        axis = self.axis(shape)
        padded = self.net.Pad(x, [1, 2], self.pick([0.0, 0.0, 0.5]), [axis])
        return padded, resized(shape, axis, shape[axis] + 3)

    def join(self, x, shape):
        axis = self.axis(shape)
        alike = [t for t in self.tensors if resized(t[1], axis, 0) == resized(shape, axis, 0)]
        other, its_shape = self.pick([t for t in alike if len(t[1]) == len(shape)])
        size = shape[axis] + its_shape[axis]
        return self.net.Concat(x, other, axis=axis), resized(shape, axis, size)

    def function(self, x, shape):
        kind = self.pick(["Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Neg", "Abs"])
        return getattr(self.net, kind)(x), shape

    def with_constant(self, x, shape):
        sizes = [size if self.rng.random() < 0.3 else 1 for size in shape]
        operands = [x, self.net.random(*sizes[self.axis(shape) :])][:: self.pick([1, -1])]
        return getattr(self.net, self.pick(["Add", "Sub", "Mul", "Max"]))(*operands), shape

    def with_tensor(self, x, shape):
        def fits(other):
            return len(other) <= len(shape) and all(
                a in (1, b) for a, b in zip(other[::-1], shape[::-1])
            )

        operands = [x, self.pick([name for name, other in self.tensors if fits(other)])]
        kind = self.pick(["Add", "Sub", "Mul", "Mul", "Min"])
        return getattr(self.net, kind)(*operands[:: self.pick([1, -1])]), shape

    def reduce(self, x, shape):
        axes = sorted({self.axis(shape) for _ in range(2)})
        kind = self.pick(["ReduceMean", "ReduceMax", "ReduceSum"])
        kept = tuple(1 if i in axes else size for i, size in enumerate(shape))
        return getattr(self.net, kind)(x, axes), kept

    def softmax(self, x, shape):
        return self.net.Softmax(x, axis=self.axis(shape)), shape

    def dense(self, x, shape):
        return self.net.MatMul(x, self.net.random(shape[-1], 3) / 3), (*shape[:-1], 3)

    def window(self, x, shape):
        if len(shape) != 4 or shape[0] != 1:
            return None
        same = {"kernel_shape": [3, 3], "pads": [1] * 4}
        kind = self.rng.integers(6)
        if kind == 0:
            return self.net.GlobalAveragePool(x), (*shape[:2], 1, 1)
        if kind == 1:
            return self.pick([self.net.MaxPool, self.net.AveragePool])(x, **same), shape
        if kind == 2:
            larger = self.net.enlarge(x, 2, 2, self.pick(["nearest", "linear"]))
            return larger, (*shape[:2], 2 * shape[2], 2 * shape[3])
        channels = self.pick([1, 4])
        return self.net.conv(x, shape[1], channels, **same), resized(shape, 1, channels)

    def grow(self, count):
        steps = [self.transpose, self.reshape, self.slice, self.gather, self.pad, self.join]
        steps += [self.function, self.with_constant, self.with_tensor, self.window] * 2
        steps += [self.reduce, self.softmax, self.dense]
        while len(self.tensors) <= count:
            made = self.pick(steps)(*self.pick(self.tensors[-2:]))
            if made and np.prod(made[1]) < 3000:
                self.tensors.append(made)
        return self.net.model([name for name, _ in self.tensors[-2:]])


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


@pytest.mark.parametrize("batch", range(4))
def test_random_graph_agrees_with_onnxruntime(tmp_path, batch):
    for seed in range(batch * TRIALS, (batch + 1) * TRIALS):
        model = Grower(seed).grow(4 + seed % 9)
        onnx.save(model, tmp_path / "net.onnx")
        graph = Graph(tmp_path / "net.onnx")
        assert list(graph.outputs) == [port.name for port in model.graph.output], seed
        theirs = run_onnxruntime(model, graph.noise(), graph.outputs)
        for name, ours in graph.run(graph.noise()).items():
            assert not graph.tail or ours.shape == theirs[name].shape, seed
            tolerance = 1e-4 * max(np.abs(theirs[name]).max(), 1)
            assert np.allclose(ours.ravel(), theirs[name].ravel(), 0, tolerance), seed
