"""NVIDIA's perf_analyzer and KServe's own client, as they come."""

import csv
import platform
from pathlib import Path

import pytest
from harness import ROOT, output_of

pytestmark = [pytest.mark.heavy, pytest.mark.http]

KSERVE = """
import asyncio, sys, numpy
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await client.is_server_live(url) is True
    assert await client.is_server_ready(url) is True
    assert await client.is_model_ready(url, "m") is True
    assert await client.is_model_ready(url, "absent") is False
    frame = numpy.frombuffer(sys.stdin.buffer.read(), "u1").reshape(3, 32, 32)
    for binary in (False, True):
        tensor = InferInput("layer0", list(frame.shape), "UINT8")
        tensor.set_data_from_numpy(frame, binary_data=binary)
        answer = await client.infer(url, InferRequest("m", [tensor]), model_name="m")
        print(answer.outputs[0].as_numpy().tobytes().hex())

asyncio.run(main(sys.argv[1]))
"""


def test_perf_analyzer_and_kserve(web, make_model, tmp_path):
    requirements = Path(__file__).with_name("other-clients.txt")
    folder = Path(
        output_of(ROOT / "tests/python-env.sh", "--only", requirements, timeout=None).strip()
    )
    rpc, model = web.daemon.connect(), make_model()
    rpc.load("m", model)

    words = [folder / "bin/python", "-c", KSERVE, web.url]
    direct = {"no_proxy": "*", "NO_PROXY": "*"}
    printed = output_of(*words, input=model.frame, env=direct, text=False)
    (expected,) = rpc.infer("m", model.frame)["outputs"]
    assert printed.decode().split() == [expected["data"].hex()] * 2

    if platform.machine() != "x86_64":
        pytest.skip("perf_analyzer is built for x86-64 only")
    (runtime,) = folder.glob("lib/*/site-packages/nvidia/cuda_runtime/lib")
    words = [folder / "bin/perf_analyzer", "-m", "m", "-u", web.address, "-f", tmp_path / "a.csv"]
    words += ["--measurement-mode", "count_windows", "--stability-percentage", "999"]
    output_of(*words, env=direct | {"LD_LIBRARY_PATH": runtime})
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert float(row["Inferences/Second"]) > 0
    assert float(row["Server Compute Infer"]) > 0
