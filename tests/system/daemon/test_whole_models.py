"""The daemon's side of models with a float tail, and with several inputs."""

import numpy as np
import onnxruntime
import pytest
from harness import file_of, run
from onnx_net import save_text
from PIL import Image
from tensors import noise
from web import INFER, encoded

SIDE = 16
SHAPE = (SIDE, SIDE, 3)
NAMES = ("left", "right")


def png(pixels):
    return file_of(Image.fromarray(pixels), "PNG")


@pytest.fixture(scope="module")
def stereo(tmp_path_factory):
    """(the arguments of its load, the float model): two pictures to a transposed table."""
    folder, rng = tmp_path_factory.mktemp("stereo"), np.random.default_rng(1)
    text = """stereo (float[1,3,16,16] left, float[1,3,16,16] right) => (float[1,256,4] table) {
        a = Conv<pads=[1,1,1,1]>(left, v)
        b = Conv<pads=[1,1,1,1]>(right, w)
        sum = Add(a, b)
        rows = Reshape(sum, shape)
        columns = Transpose<perm=[0,2,1]>(rows)
        table = Softmax<axis=2>(columns) }"""
    v, w = rng.normal(0, 0.3, (2, 4, 3, 3, 3))
    save_text(folder / "stereo.onnx", text, v=v, w=w, shape=[1, 4, -1])
    flags = []
    for place, name in enumerate(NAMES):
        (folder / name).mkdir()
        for number in range(16):
            (folder / name / f"{number}.png").write_bytes(
                png(noise(SHAPE, 100 * place + number + 10))
            )
        flags += ["--calibrate", f"{name}={name}"]
    run("tidlctl", "import", "stereo.onnx", "-o", "out", "--preset", "unit", *flags, cwd=folder)
    parts = {"net": "net.bin", "param": "param.bin", "meta": "model.json"}
    files = {key: (folder / "out" / name).read_bytes() for key, name in parts.items()}
    return files, onnxruntime.InferenceSession(folder / "stereo.onnx")


def test_named_pictures_give_the_sources_output_and_the_tail_is_timed(client, stereo):
    files, source = stereo
    (port,) = client.call("model.load", name="m", **files)["outputs"]
    assert (port["name"], port["shape"], port["layer"]) == ("table", [1, SIDE * SIDE, 4], None)
    pictures = {"right": noise(SHAPE, 1), "left": noise(SHAPE, 2)}
    inputs = [{"name": name, "data": png(pixels)} for name, pixels in pictures.items()]
    result = client.call("infer", model="m", inputs=inputs, trace=True)
    feeds = {n: p.transpose(2, 0, 1)[None].astype("f4") / 255 for n, p in pictures.items()}
    served = np.frombuffer(result["outputs"][0]["data"], "<f4").reshape(port["shape"])
    assert np.abs(served - source.run(None, feeds)[0]).max() < 0.05
    tail = client.call("stats", model="m")["tail"]
    assert (tail["runs"], tail["time_us"]["max"]) == (1, result["timing"]["tail_us"])

    (left,) = (tensor["data"] for tensor in result["trace"] if tensor["name"] == "left")
    mixed = [inputs[0], {"name": "left", "format": "raw", "data": left}]
    assert client.call("infer", model="m", inputs=mixed)["outputs"] == result["outputs"]
    for wrong in (inputs[:1], [inputs[0], inputs[1] | {"name": "middle"}]):
        assert '"left", "right"' in client.refusal("infer", model="m", inputs=wrong).message
    assert "twice" in client.refusal("infer", model="m", inputs=[inputs[0]] * 2).message


@pytest.mark.http
def test_kserve_takes_named_pictures_and_gives_the_tails_floats(web, stereo):
    rpc = web.daemon.connect()
    rpc.call("model.load", name="m", **stereo[0])
    files = {name: png(noise(SHAPE, seed)) for seed, name in enumerate(NAMES)}
    inputs = [{"name": name, "data": data} for name, data in files.items()]
    (expected,) = rpc.call("infer", model="m", inputs=inputs)["outputs"]
    as_bytes = {"datatype": "BYTES", "shape": [1]}
    body = {"inputs": [as_bytes | {"name": n, "data": [encoded(d)]} for n, d in files.items()]}
    (output,) = web.post(INFER, body).json["outputs"]
    assert (output["datatype"], output["shape"]) == ("FP32", expected["shape"])
    assert np.array(output["data"], "<f4").tobytes() == expected["data"]
