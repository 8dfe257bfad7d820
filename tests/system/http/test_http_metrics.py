"""/metrics, as promtool and Prometheus see it."""

import contextlib
import json
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
from harness import ADMIN, execute, wait_until
from web import INFER, picture, start_web

pytestmark = pytest.mark.http

AWKWARD = 'a "b" \\n\\ {c},é'
CONTROLS = "\n\x1b[2J\x7f\x9b"


@pytest.fixture
def web(start_daemon, make_model, tokens):
    """A daemon on which m has run three frames, and has a layer with an awkward name."""
    web = start_web(start_daemon, "--tokens", tokens, token=ADMIN)
    rpc, model = web.daemon.connect(ADMIN), make_model()
    count = rpc.load("m", model)["layers"][-1]["index"] + 2
    layers = [
        {"name": f"{AWKWARD}{i}" + {2: "é" * 100, 3: CONTROLS}.get(i, "")} for i in range(count)
    ]
    rpc.load("m", model, meta={"layers": layers})
    rpc.infer("m", model.frame)
    rpc.call("stats", model="m", reset=True)
    rpc.infer("m", model.frame)
    web.post(INFER, picture())
    rpc.refusal("no-such-method")
    web.post("/v2/models/no-such-model/infer", picture(), status=404)
    return web


def series_of(web):
    text = web.get("/metrics").body.decode()
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(lines)) == len(lines)
    return {name: float(value) for name, value in lines}


def test_counts_cover_both_transports_and_no_client_chooses_a_label(web):
    series = series_of(web)
    version = 'model="m",version="2"'
    assert series[f'tidld_frames_total{{{version},outcome="done"}}'] == 3
    assert series[f'tidld_frame_duration_seconds_bucket{{{version},le="+Inf"}}'] == 3
    assert series['tidld_model_active{model="m",version="1"}'] == 0
    assert series['tidld_requests_total{method="infer",code="ok"}'] == 3
    assert series['tidld_requests_total{method="infer",code="not_found"}'] == 1
    assert series['tidld_requests_total{method="unknown",code="unsupported"}'] == 1
    assert series["process_resident_memory_bytes"] > 1 << 20
    assert any(r"3\\x0a\\x1b[2J" in name for name in series)
    assert all(name.isprintable() for name in series)
    assert not any("no-such" in name for name in series)
    assert sum(value for name, value in series.items() if "core_busy" in name) > 0


@pytest.mark.heavy
def test_promtool_finds_nothing(web, start_daemon):
    for page in (web.get("/metrics"), start_web(start_daemon).get("/metrics")):
        assert page.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        done = execute("promtool", "check", "metrics", input=page.body, text=False)
        assert done.stdout + done.stderr == b""


@contextlib.contextmanager
def prometheus(folder, target):
    """Yields a function from a query to its results."""
    job = {
        "job_name": "tidld",
        "authorization": {"credentials": ADMIN},
        "static_configs": [{"targets": [target]}],
    }
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    words = [
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        "--web.listen-address=127.0.0.1:0",
    ]
    log = folder / "prometheus.log"
    with log.open("wb") as output, subprocess.Popen(words, stderr=output) as process:
        try:
            wait_until(lambda: "Server is ready" in log.read_text() or process.poll() is not None)
            address = wait_until(
                lambda: re.search(r'"Listening on" address=(\S+)', log.read_text())
            )[1]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def query(expression):
                url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
                with opener.open(url) as reply:
                    return json.load(reply)["data"]["result"]

            yield query
        finally:
            process.kill()


@pytest.mark.heavy
def test_prometheus_scrapes_it(web, tmp_path):
    with prometheus(tmp_path, web.address) as query:
        (frames,) = wait_until(lambda: query('sum(tidld_frames_total{outcome="done"})'), "a scrape")
        assert frames["value"][1] == "3"
        (layer,) = query('tidld_layer_run_seconds_total{layer="1"}')
        assert layer["metric"]["name"] == f"{AWKWARD}1"
        (median,) = query(
            'histogram_quantile(0.5, tidld_frame_duration_seconds_bucket{version="2"})'
        )
        assert float(median["value"][1]) > 0
