"""A failed allocation at each allocation in turn, from accepting an HTTP client to its reply."""

import errno
import gzip
import itertools
import json
import re

import pytest
from faults import ALLOCATE, Faults, listed
from harness import run, wait_until
from web import Web, chunk, encoded, head, picture, post_bytes, read_reply

pytestmark = [
    pytest.mark.http,
    pytest.mark.parametrize(
        "lasting",
        [pytest.param(False, id="once"), pytest.param(True, id="lasting", marks=pytest.mark.heavy)],
    ),
]

INFER = "/v2/models/m/infer"
META = {"labels": ["a label that outgrows a parser's first buffer", "b"]}


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def whole(reply):
    return reply.body


def fields(*keys):
    return lambda reply: [reply.json[key] for key in keys]


class Starver:
    """A daemon with "m" at version 2 of two, and the means to starve one request."""

    def __init__(self, daemon, faults, lasting, models):
        self.web, self.faults, self.lasting = Web(daemon), faults, lasting
        self.admin = daemon.connect()
        for model in models:
            self.admin.load("m", model, meta=META)
        self.frame = models[0].frame

    def settle(self):
        """Waits until other clients are gone, and the loader has freed what it was given."""
        wait_until(lambda: self.admin.call("info")["connections"] == 1)
        self.admin.call("model.activate", name="m", version=2)
        self.admin.call("model.activate", name="m", version=2)
        return self.admin.call("info")["memory"]["used_bytes"], self.web.daemon.descriptors()

    def attempt(self, request):
        """The reply, or None if the connection was closed instead."""
        try:
            with self.web.socket(request) as bare:
                return read_reply(bare)
        except ConnectionError:
            return None

    def starve(self, request, essence=whole, status=200, undo=None):
        """The reply must be the same as ever, or `unavailable`, or missing."""

        def outcome(reply):
            names = sorted(reply.headers.keys())
            return reply.status, names, reply.headers["Content-Type"], essence(reply)

        before = listed(self.admin)

        def restore():
            if undo and listed(self.admin) != before:  # a change may outlive its answer
                undo()
            assert listed(self.admin) == before

        expected = outcome(self.attempt(request))
        assert expected[0] == status
        restore()
        held, blocks, refusals = self.settle(), self.faults.plan.blocks, 0
        for passes in itertools.count():
            with self.faults.failing(ALLOCATE, errno.ENOMEM, passes, self.lasting):
                reply = self.attempt(request)
            where = f"allocation {passes}, in {self.faults.culprit}: {reply and reply.body[:300]}"
            if reply and reply.status == 503 and self.faults.struck:
                assert reply.json["code"] == "unavailable", where
                refusals += 1
            elif reply or not self.faults.struck:
                assert outcome(reply) == expected, where
            restore()
            if self.faults.culprit.startswith("libturbojpeg"):  # which leaks a handle half made
                assert self.settle() == held
                blocks = self.faults.plan.blocks
            if not self.faults.struck:
                break
        assert passes > 10
        wait_until(lambda: self.settle() == held, "the budget and descriptors to be given back")
        wait_until(lambda: self.faults.plan.blocks <= blocks, "leaked blocks to be freed")
        print(f"{request.split()[1].decode()}: {passes} allocations, {refusals} refusals")


@pytest.fixture
def make_starver(start_daemon, make_model, tmp_path, lasting):
    def make(kind="classifier", side=16):
        faults = Faults(tmp_path)
        flags = ("--http", "127.0.0.1:0", "--max-request", "1M")
        daemon = start_daemon(*flags, env=faults.env)
        return Starver(daemon, faults, lasting, [make_model(kind, seed, side) for seed in (1, 2)])

    return make


@pytest.fixture
def starver(make_starver):
    return make_starver()


def test_questions(starver):
    starver.admin.infer("m", starver.frame)
    of_model = [f"/v2/models/m{end}" for end in ("", "/config", "/ready", "/stats")]
    for path in ["/", "/v2", "/v2/health/ready", "/v2/models/stats", *of_model]:
        starver.starve(get(path))
    starver.starve(post_bytes("/v2/repository/index", {"ready": False}))
    starver.starve(post_bytes("/rpc/model.list"))

    def layers(reply):
        return re.findall(rb"^tidld_layer.*", reply.body, re.M)

    starver.starve(get("/metrics"), layers)


def test_refusals(starver):
    starver.starve(get("/%ff"), status=404)
    starver.starve(post_bytes("/rpc/info", b'{"a": '), status=400)
    starver.starve(head(INFER, 2 << 20) + b"the start", status=413)
    starver.starve(head(INFER, None) + chunk(bytes(1 << 20)) + chunk(b"more"), status=413)
    starver.starve(post_bytes(INFER, b"", f"X: {'a' * 15000}"), status=431)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kind", "side", "file"),
    [("classifier", 16, "JPEG"), ("segmenter", 16, "PNG"), ("detector", None, "PPM")],
)
def test_a_labelled_picture(make_starver, kind, side, file):
    request = post_bytes(f"{INFER}?draw&top=2&threshold=0.9&latest=front", picture(file, (24, 16)))
    make_starver(kind, side).starve(request, fields("model", "version", "outputs", "picture"))


def test_tensors(starver):
    described = starver.attempt(get("/v2/models/m")).json
    tensor, name = described["inputs"][0], described["outputs"][0]["name"]
    classes = {"name": name, "parameters": {"classification": 2}}
    outputs = [classes, {"name": name, "parameters": {"dequantize": True}}]
    text = {"id": "a", "inputs": [tensor | {"data": [1] * len(starver.frame)}], "outputs": outputs}
    packed = gzip.compress(json.dumps(text).encode())
    starver.starve(post_bytes(INFER, packed, "Content-Encoding: gzip"))

    tensor["parameters"] = {"binary_data_size": len(starver.frame)}
    binary = {"inputs": [tensor], "outputs": outputs, "parameters": {"binary_data_output": True}}
    start = json.dumps(binary).encode()
    split = f"Inference-Header-Content-Length: {len(start)}"
    starver.starve(post_bytes(INFER, start + starver.frame, split))

    frame = {"model": "m", "input": {"format": "raw", "data": encoded(starver.frame)}}
    starver.starve(post_bytes("/rpc/infer", frame), fields("outputs"))


@pytest.mark.heavy
def test_a_load_and_an_unload(starver, tmp_path):
    admin, folder = starver.admin, tmp_path / "model"
    run("make-model", "random", folder, "--layers", 1)  # each layer makes the reply longer

    def undo():
        admin.call("model.activate", name="m", version=2)
        for version in listed(admin)["m"][1][2:]:
            admin.call("model.delete", name="m", version=version)

    files = {name: (folder / name).read_bytes() for name in ("net.bin", "param.bin")}
    files["model.json"] = json.dumps(META).encode()
    parameters = {f"file:1/{name}": encoded(data) for name, data in files.items()}
    body = {"parameters": parameters | {"config": '{"range": "frame"}'}}
    essence = fields("digest", "meta", "layers", "groups")
    starver.starve(post_bytes("/v2/repository/models/m/load", body), essence, undo=undo)
    starver.starve(post_bytes("/v2/repository/models/m/unload"), undo=undo)
