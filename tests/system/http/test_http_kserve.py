"""KServe v2 through NVIDIA's tritonclient, and pictures through curl."""

import base64
import gzip
import json

import numpy as np
import pytest
import tritonclient.http as triton
from harness import output_of
from rpc import WAIT_SECONDS
from tritonclient.utils import InferenceServerException, triton_to_np_dtype
from web import INFER, encoded, labelled, picture, start_web

pytestmark = pytest.mark.http

KINDS = ["classifier", "detector", "segmenter"]


@pytest.fixture
def rpc(web):
    return web.daemon.connect()


@pytest.fixture
def kserve(web):
    with triton.InferenceServerClient(web.address, network_timeout=WAIT_SECONDS) as client:
        yield client


def inputs_for(kserve, frame, binary=True, batched=False):
    """The frame as the tensors that the metadata of the model m names."""
    inputs = []
    for port in kserve.get_model_metadata("m")["inputs"]:
        shape, size = [1] * batched + port["shape"], np.prod(port["shape"])
        values = np.frombuffer(frame[:size], triton_to_np_dtype(port["datatype"])).reshape(shape)
        tensor = triton.InferInput(port["name"], shape, port["datatype"])
        inputs.append(tensor.set_data_from_numpy(values, binary))
        frame = frame[size:]
    return inputs


def picture_input(file, binary=True):
    element = file if binary else base64.b64encode(file)
    return [
        triton.InferInput("image", [1], "BYTES").set_data_from_numpy(
            np.array([element], object), binary
        )
    ]


def test_health_metadata_and_config(kserve, rpc, make_model):
    assert kserve.is_server_live()
    assert kserve.is_server_ready()
    assert "binary_tensor_data" in kserve.get_server_metadata()["extensions"]
    assert not kserve.is_model_ready("m")
    served = rpc.load("m", make_model())
    assert kserve.is_model_ready("m")
    assert kserve.is_model_ready("m", "1")
    assert not kserve.is_model_ready("m", "2")

    metadata, config = kserve.get_model_metadata("m", "1"), kserve.get_model_config("m")
    assert (metadata["name"], metadata["versions"], config["max_batch_size"]) == ("m", ["1"], 0)
    for side in ("input", "output"):
        (port,), (told,), (set_up,) = served[f"{side}s"], metadata[f"{side}s"], config[side]
        datatype = {"u8": "UINT8", "s8": "INT8"}[port["dtype"]]
        assert (told["name"], told["shape"], told["datatype"]) == (
            port["name"],
            port["shape"],
            datatype,
        )
        assert (set_up["dims"], set_up["data_type"]) == (port["shape"], f"TYPE_{datatype}")
    with pytest.raises(InferenceServerException, match="other"):
        kserve.get_model_metadata("other")


@pytest.mark.parametrize("kind", [*KINDS, "every-layer"])
def test_tensors_equal_those_of_the_rpc_socket(kserve, rpc, make_model, kind):
    model = make_model(kind)
    rpc.load("m", model)
    expected = rpc.infer("m", model.frame)["outputs"]
    for binary, batched, packing in [
        (True, False, None),
        (False, True, "gzip"),
        (True, True, "deflate"),
    ]:
        named = [triton.InferRequestedOutput(tensor["name"], binary) for tensor in expected[::-1]]
        result = kserve.infer(
            "m",
            inputs_for(kserve, model.frame, binary, batched),
            outputs=named if batched else None,
            request_id='a "quoted" id',
            request_compression_algorithm=packing,
            response_compression_algorithm=packing,
            parameters={"unheard_of": 1},
        )
        assert result.get_response()["id"] == 'a "quoted" id'
        assert result.get_response()["model_version"] == "1"
        for tensor in expected:
            array = result.as_numpy(tensor["name"])
            assert list(array.shape) == [1] * batched + tensor["shape"]
            assert array.tobytes() == tensor["data"]
            assert result.get_output(tensor["name"])["parameters"]["scale"] == tensor["scale"]


@pytest.mark.parametrize("binary", [True, False])
def test_pictures_real_values_and_classes(kserve, rpc, make_model, binary):
    meta = labelled(['a: "b"'])
    rpc.load("m", make_model(), meta=meta)
    file = picture("JPEG")
    (tensor,) = rpc.call("infer", model="m", input={"format": "jpeg", "data": file})["outputs"]
    name, scores = tensor["name"], np.frombuffer(tensor["data"], np.uint8) * tensor["scale"]

    def infer(classes=0, **options):
        wanted = [triton.InferRequestedOutput(name, binary, classes)]
        return kserve.infer("m", picture_input(file, binary), outputs=wanted, **options).as_numpy(
            name
        )

    assert infer().tobytes() == tensor["data"]
    assert infer(parameters={"dequantize": True}).ravel().tolist() == scores.astype("f4").tolist()
    best = np.argsort(-scores, kind="stable")
    texts = [text.decode() if binary else text for text in infer(classes=3)]
    assert texts == [f"{scores[i]:f}:{i}:{meta['labels'][i]}" for i in best[:3]]
    assert len(infer(classes=10**6)) == len(scores)


def test_repository_and_statistics(kserve, rpc, make_model):
    def states():
        return [(row["version"], row["state"]) for row in kserve.get_model_repository_index()]

    def files(model):
        return {"file:1/net.bin": model.net, "file:1/param.bin": model.param}

    first, second = make_model(), make_model(seed=2)
    assert states() == []
    kserve.load_model("m", config="{}", files=files(first))
    meta = {"file:1/model.json": json.dumps(labelled()).encode("utf-8-sig")}
    kserve.load_model("m", config='{"range": "frame"}', files=files(second) | meta)
    served = rpc.call("model.get", name="m")
    assert (served["version"], served["range"]) == (2, "frame")
    assert served["meta"]["labels"] == labelled()["labels"]
    assert states() == [("1", "READY"), ("2", "READY")]

    for version in ("", "", "1"):
        kserve.infer("m", inputs_for(kserve, first.frame), model_version=version)
    every = kserve.get_inference_statistics()["model_stats"]
    assert [(row["version"], row["inference_count"]) for row in every] == [("1", 1), ("2", 2)]
    (active,) = kserve.get_inference_statistics("m")["model_stats"]
    stages = active["inference_stats"]
    assert stages["success"]["ns"] >= stages["compute_infer"]["ns"] > 0

    rpc.call("model.rollback", name="m")
    kserve.unload_model("m")
    assert states() == [("1", "UNAVAILABLE"), ("2", "UNAVAILABLE")]
    assert not kserve.is_model_ready("m")
    kserve.load_model("m")
    assert states() == [("1", "READY"), ("2", "UNAVAILABLE")]

    for name, given, words in [
        ("other", None, "other"),
        ("m", {"file:1/model.onnx": b"x"}, "net.bin"),
        ("m", files(first) | {"file:1/net.bin": b"damaged"}, "net"),
        ("m", files(first) | {"file:2/net.bin": first.net}, "one version"),
        ("m", files(first) | {"file:1/model.json": b"{"}, "model.json"),
        ("-m", files(first), "name"),
    ]:
        with pytest.raises(InferenceServerException, match=words):
            kserve.load_model(name, config="{}", files=given)
    assert rpc.call("model.list")["models"][0]["active"] == 1


@pytest.mark.concurrent
def test_no_frame_is_lost_to_a_swap(web, rpc, make_model):
    models = [make_model(), make_model(seed=2)]
    frame, expected = models[0].frame, {}
    for model in models:
        version = rpc.load("m", model)["version"]
        (expected[str(version)],) = rpc.infer("m", frame)["outputs"]
    with triton.InferenceServerClient(
        web.address, concurrency=8, network_timeout=WAIT_SECONDS
    ) as kserve:
        inputs = inputs_for(kserve, frame)
        for _ in range(6):
            rpc.send("model.rollback", name="m")
            for pending in [kserve.async_infer("m", inputs) for _ in range(8)]:
                result = pending.get_result()
                tensor = expected[result.get_response()["model_version"]]
                assert result.as_numpy(tensor["name"]).tobytes() == tensor["data"]


@pytest.mark.parametrize("kind", KINDS)
def test_curl_gets_what_tidlctl_prints(web, rpc, make_model, tidlctl, tmp_path, kind):
    rpc.load("m", make_model(kind), meta=labelled(kind=kind))
    path = tmp_path / "cat.jpg"
    path.write_bytes(picture("JPEG") + bytes(2 << 20))  # past 1 MB, curl waits for 100 Continue
    words = ["curl", "-sS", "--noproxy", "*", "--data-binary", f"@{path}"]
    result = json.loads(output_of(*words, web.url + INFER))
    assert result["outputs"] == tidlctl.json("infer", "m", path, server=web.daemon)["outputs"]
    found = result["outputs"][0][{"classifier": "classes", "detector": "boxes"}.get(kind, "shares")]
    assert found[0]["label"] == f"thing {found[0]['index']}"


def test_options_and_bare_frames(web, rpc, make_model):
    model = make_model("segmenter")
    rpc.load("m", model)
    rpc.load("c", make_model())
    (tensor,) = rpc.infer("m", model.frame)["outputs"]
    (drawn,) = web.post(f"{INFER}?format=raw&draw", model.frame).json["outputs"]
    assert base64.b64decode(drawn["mask"]) == tensor["data"]
    assert set(drawn["colours"]) == {str(index) for index in tensor["data"]}

    bare = web.post(INFER, model.frame, headers={"Inference-Header-Content-Length": "0"})
    assert bare.body[int(bare.headers["Inference-Header-Content-Length"]) :] == tensor["data"]
    camera = web.post("/v2/models/c/infer?format=gray&width=8&height=4&top=2", b"{" * 32).json
    assert (len(camera["outputs"][0]["classes"]), camera["picture"]["width"]) == (2, 8)
    chunked = web.post("/v2/models/c/infer", iter([picture()[:50], picture()[50:]])).json
    assert chunked["outputs"] == web.post("/v2/models/c/infer", picture()).json["outputs"]
    parts = [{"x": x, "y": 4, "width": 30, "height": 20} for x in (0, 50)]
    cut = web.post("/v2/models/c/infer?regions=0,4,30,20,50,4,30,20", picture()).json["regions"]
    call = {"input": {"data": picture()}, "regions": parts, "labelled": True, "tensors": False}
    wanted = rpc.call("infer", model="c", **call)["regions"]
    assert [part["picture"] for part in cut] == [part["picture"] for part in wanted]
    assert "X,Y" in web.post("/v2/models/c/infer?regions=0,4,30", picture(), status=400).error
    web.post("/v2/models/c/infer?deadline_ms=0", picture(), status=504)


def test_json_as_other_clients_write_it(web, rpc, make_model):
    model = make_model()
    (port,) = rpc.load("m", model)["inputs"]
    values = np.frombuffer(model.frame, np.dtype(port["dtype"][0].replace("s", "i") + "1"))
    tensor = web.get("/v2/models/m").json["inputs"][0]
    plain = json.dumps({"inputs": [tensor | {"data": values.tolist()}]})
    expected = web.post(INFER, plain).json
    nested = {"inputs": [{"data": values.reshape(port["shape"]).astype(float).tolist()} | tensor]}
    pretty = json.dumps(nested, indent="\t").replace("\n", "\r\n")
    assert web.post(f"{INFER}/", f"\n{pretty}\n".encode("utf-8-sig")).json == expected

    file = picture("JPEG")
    spellings = [
        encoded(file),
        base64.encodebytes(file).decode(),
        base64.urlsafe_b64encode(file).decode().rstrip("="),
    ]
    bodies = [
        json.dumps({"inputs": [{"name": "x", "shape": [1], "datatype": "BYTES", "data": [text]}]})
        for text in spellings
    ]
    bodies.append(bodies[0].replace("/", "\\/"))
    assert len({web.post(INFER, body).body for body in bodies}) == 1


def test_a_bad_request_says_what_is_wrong(web, rpc, make_model):
    model = make_model()
    rpc.load("m", model)
    tensor = web.get("/v2/models/m").json["inputs"][0]
    size, (channels, height, width) = len(model.frame), tensor["shape"]
    good = tensor | {"data": [1] * size}

    def refusal(body, path=INFER, status=400, **headers):
        headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        return web.post(path, body, headers=headers, status=status).error

    for change, words in [
        ({"name": "other"}, tensor["name"]),
        ({"datatype": "FP32"}, "UINT8 or INT8"),
        ({"datatype": {"INT8": "UINT8", "UINT8": "INT8"}[tensor["datatype"]]}, "8 of shape"),
        ({"shape": [height, width, channels]}, "channels first"),
        ({"shape": [size]}, "channels first"),
        ({"shape": [2, *tensor["shape"]]}, "batch of 2"),
        ({"shape": [2**31 - 1] * 3}, "elements"),
        ({"shape": [-1, height, width]}, "shape"),
        ({"data": [1] * (size - 1)}, f"{size - 1} elements"),
        ({"data": [1, 256]}, "element 1"),
        ({"data": [1, 0.5]}, "element 1"),
        ({"data": ["1"]}, "element 0"),
        ({"data": 1}, "array"),
        ({"data": None}, "missing"),
        ({"datatype": "BYTES", "shape": [1], "data": ["*"]}, "base64"),
    ]:
        assert words in refusal({"inputs": [good | change]})
    assert "0 inputs" in refusal({"inputs": []})
    assert "no output" in refusal({"inputs": [good], "outputs": [{"name": "other"}]})
    assert "valid JSON" in refusal('{"inputs": [')
    assert "deep" in refusal('{"a":' + "[" * 5000, status=413)

    for claimed, sent, words in [
        (size, size - 1, "are left"),
        (size, size + 1, "no input"),
        (1, 1, "1 elements"),
    ]:
        text = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": claimed}}]})
        assert words in refusal(
            text.encode() + bytes(sent), Inference_Header_Content_Length=len(text)
        )
    assert "whole body" in refusal("{}", Inference_Header_Content_Length=3)
    assert "Inference-Header" in refusal("{}", Inference_Header_Content_Length=-1)
    assert "gzip" in refusal(gzip.compress(picture())[:-9], Content_Encoding="gzip")
    assert "gzip" in refusal(picture(), Content_Encoding="br")

    files = {"file:1/net.bin": "AA", "file:1/param.bin": "AA"}
    deep = {"parameters": files | {"config": "[" * 2000 + "]" * 2000}}
    assert "deep" in refusal(deep, "/v2/repository/models/m/load", 413)
    assert "64" in refusal(picture(), f"/v2/models/{'m' * 65}/infer")
    odd = web.post("/rpc/info", headers={"Transfer-Encoding": "gzip"}, status=None)
    assert odd.status == 501 or "chunked" in odd.error  # libmicrohttpd 1.0 refuses it first

    assert "empty" in refusal(b"")
    assert "GIF" in refusal(picture("GIF"))
    assert "--data-binary" in refusal(b"--boundary\r\n" + picture())
    assert "top" in refusal(picture(), f"{INFER}?tpo=3")
    assert "version" in refusal(picture(), "/v2/models/m/versions/x/infer")
    assert "other" in refusal(picture(), "/v2/models/other/infer", 404)
    assert "\\xff" in refusal(b"", "/%ff", 404)
    assert web.get(INFER, status=405).headers["Allow"] == "POST"
    web.post(INFER, {"inputs": [good]})


def test_any_method_as_json(web, rpc, make_model):
    model = make_model()
    files = {"net": encoded(model.net), "param": encoded(model.param)}
    meta = {"data": [1], "net": "is no file here"}
    loaded = web.post("/rpc/model.load", {"name": "m", **files, "meta": meta}).json
    assert loaded["digest"] == rpc.load("m", model, meta=meta)["digest"]
    frame = {"model": "m", "input": {"format": "raw", "data": encoded(model.frame)}}
    (tensor,) = web.post("/rpc/infer", frame).json["outputs"]
    assert base64.b64decode(tensor["data"]) == rpc.infer("m", model.frame)["outputs"][0]["data"]
    assert web.post("/rpc/model.list").json == rpc.call("model.list")
    assert web.post("/rpc/model.burn", status=400).json["code"] == "unsupported"
    assert "colour" in web.post("/rpc/info", {"colour": 1}, status=400).error


def test_a_config_alone_reloads_the_files_or_is_refused(kserve, rpc, make_model):
    digest = rpc.load("m", make_model(), groups="1-7:cpu")["digest"]
    kserve.load_model("m", config='{"name": "m", "range": "stored"}')
    served = rpc.call("model.get", name="m")
    assert (served["version"], served["range"], served["digest"]) == (2, "stored", digest)
    assert served["groups"] == [{"first": 1, "last": 7, "core": "cpu"}]
    with pytest.raises(InferenceServerException, match="max_batch_size"):
        kserve.load_model("m", config='{"max_batch_size": 8}')


def test_the_server_is_not_ready_while_an_active_version_cannot_run(
    start_daemon, make_model, tmp_path
):
    web = start_web(start_daemon, "--store", tmp_path)
    web.daemon.connect().load("m", make_model(), groups="1-7:dsp")
    assert web.get("/v2/health/ready").json == {"ready": True}
    web.daemon.stop()
    web = start_web(start_daemon, "--store", tmp_path, "--cores", "eve=1")
    assert web.get("/v2/health/live").json == {"live": True}
    web.get("/v2/health/ready", status=503)
    assert "dsp" in web.get("/v2/models/m/ready", status=503).error


@pytest.mark.parametrize("width", range(1, 9))
def test_base64_of_every_length_with_and_without_padding(web, rpc, make_model, width):
    rpc.load("m", make_model())
    frame = {"format": "gray", "width": width, "height": 1, "data": bytes(range(248, 248 + width))}
    (expected,) = rpc.call("infer", model="m", input=frame, trace=[0])["trace"]
    for text in (encoded(frame["data"]), base64.urlsafe_b64encode(frame["data"]).decode()):
        for data in (text, text.rstrip("=")):
            call = {"model": "m", "input": frame | {"data": data}, "trace": [0]}
            (traced,) = web.post("/rpc/infer", call).json["trace"]
            assert base64.b64decode(traced["data"]) == expected["data"]
    web.post("/rpc/infer", call | {"input": frame | {"data": f"A={text}"}}, status=400)
