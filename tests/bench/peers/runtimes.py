"""The other runtimes, each on one thread in a process of its own, so that its memory is its own."""

import ctypes
import functools
import logging
import multiprocessing
import os
import re
import time
from ctypes import byref
from pathlib import Path

# These keep OpenVINO's and NNCF's telemetry off.
os.environ |= {"CI": "true", "NNCF_CI": "1"}


def input_name(path):
    import onnx

    return onnx.load(path).graph.input[0].name


def quantise_for_onnxruntime(source, target, real_input):
    from onnxruntime import quantization

    class Frames(quantization.CalibrationDataReader):
        frames = iter([{input_name(source): real_input}])

        def get_next(self):
            return next(self.frames, None)

    logging.disable(logging.WARNING)
    quantization.quantize_static(
        source, target, Frames(), activation_type=quantization.QuantType.QUInt8
    )


def quantise_for_openvino(source, target, real_input):
    import nncf
    import openvino

    nncf.disable_logging()
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)  # its progress bars
    model = openvino.convert_model(source)  # after read_model, grouped convolutions stay float
    quantised = nncf.quantize(model, nncf.Dataset([real_input]), subset_size=1)
    openvino.save_model(quantised, target, compress_to_fp16=False)


def open_onnxruntime(path, real_input):
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = f"{path}.run.onnx"
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    kinds = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
    in_int8 = [kind == "QLinearConv" for kind in kinds if kind.endswith("Conv")]
    return functools.partial(session.run, None, {input_name(path): real_input}), in_int8


def open_openvino(path, real_input):
    """Through its C interface, so that a call costs no more than in a C program."""
    import openvino

    settings = {"INFERENCE_NUM_THREADS": "1", "NUM_STREAMS": "1", "INFERENCE_PRECISION_HINT": "f32"}
    settings["ENABLE_CPU_PINNING"] = "NO"
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    facts = [op.get_rt_info() for op in compiled.get_runtime_model().get_ops()]
    in_int8 = [
        fact["runtimePrecision"].astype(str) in ("u8", "i8")
        for fact in facts
        if fact["layerType"].astype(str) == "Convolution"
    ]
    del compiled

    library = ctypes.CDLL(next((Path(openvino.__file__).parent / "libs").glob("libopenvino_c.*")))
    core, model, request, tensor, data = (ctypes.c_void_p() for _ in range(5))
    words = [word.encode() for pair in settings.items() for word in pair]

    def call(name, *arguments):
        assert getattr(library, name)(*arguments) == 0, f"{name} failed"

    call("ov_core_create", byref(core))
    source = (core, path.encode(), b"CPU", ctypes.c_size_t(len(words)))
    call("ov_core_compile_model_from_file", *source, byref(model), *words)
    call("ov_compiled_model_create_infer_request", model, byref(request))
    call("ov_infer_request_get_input_tensor", request, byref(tensor))
    call("ov_tensor_data", tensor, byref(data))
    ctypes.memmove(data, real_input.tobytes(), real_input.nbytes)
    call("ov_infer_request_infer", request)
    return functools.partial(library.ov_infer_request_infer, request), in_int8


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def serve(pipe, opener, path, real_input):
    infer, in_int8 = opener(path, real_input)
    pipe.send(in_int8)
    while count := pipe.recv():
        times = []
        for _ in range(count):
            start = time.process_time()
            infer()
            times.append((time.process_time() - start) * 1e3)
        pipe.send(times)


def start(target, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    return process


def prepare(quantiser, source, target, real_input):
    """Quantises in a process that is gone before any timing starts."""
    if not target.exists():
        process = start(quantiser, str(source), str(target), real_input)
        process.join()
        assert process.exitcode == 0, f"{quantiser.__name__} failed"
    return target


class Peer:
    def __init__(self, opener, path, real_input):
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = start(serve, theirs, opener, str(path), real_input)
        theirs.close()
        self.in_int8 = self.pipe.recv()

    def times(self, count):
        self.pipe.send(count)
        return self.pipe.recv()

    def peak_megabytes(self):
        return peak_megabytes(self.process.pid)

    def close(self):
        self.pipe.send(0)
        self.process.join()
