"""The same models and picture through tidlctl, C, Python and HTTP."""

import asyncio
import json

import pytest
import tidld
from harness import run
from PIL import Image, ImageChops
from products import BOX_CLASSES, MASK_CLASSES, label_all
from web import INFER, picture

pytestmark = pytest.mark.http

KINDS = {
    "classes": ("classifier", 10, {}),
    "boxes": ("detector", BOX_CLASSES, {"preprocess": {"ti_type": 4}}),
    "mask": ("segmenter", MASK_CLASSES, {}),
    "points": ("classifier", 5, {"decode": "points", "format": 2}),
    "values": ("classifier", 0, {"decode": "values", "format": 2}),
}


def items_of_json(output):
    """[index, label, score, position...] for each class, box or point."""
    if output["kind"] == "values":
        return [[output["values"][key] for key in ("min", "mean", "max")]]
    items = output["shares" if output["kind"] == "mask" else output["kind"]]
    return [
        [item["index"], item["label"], item.get("score", item.get("share"))]
        + item.get("pixels", [])
        + ([[items_of_json(each) for each in item["outputs"]]] if "outputs" in item else [])
        for item in items
    ]


def items_of_python(result):
    if result.kind == "values":
        values = result.outputs[0].values
        return [[values.min(), values.mean(), values.max()]]
    read = {"classes": "top", "boxes": "boxes", "mask": "shares", "points": "points"}
    return [
        [item.index, item.label, None if item.score != item.score else item.score]
        + list(getattr(item, "pixels", []))
        + ([[items_of_python(item.then)]] if getattr(item, "then", None) else [])
        for item in getattr(result, read[result.kind])()
    ]


def flat(value):
    return [leaf for each in value for leaf in flat(each)] if isinstance(value, list) else [value]


def assert_same(said):
    first = flat(next(iter(said.values())))
    assert first
    for client, items in said.items():
        assert flat(items) == pytest.approx(first, abs=1e-4), client


async def infer_async(url, *arguments, **options):
    async with tidld.AsyncClient(url) as client:
        return await client.infer(*arguments, **options)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.png").write_bytes(picture())
    return tmp_path / "a.png"


@pytest.mark.parametrize("kind", KINDS)
def test_every_client_says_the_same(web, tidlctl, make_model, path, kind):
    network, count, meta = KINDS[kind]
    url = web.daemon.url
    label_all(web.daemon.connect(), "m", make_model(network), count, **meta)
    (by_http,) = web.post(INFER, path.read_bytes()).json["outputs"]
    (by_cli,) = tidlctl.json("infer", "m", path, server=url)["outputs"]
    with tidld.Client(url) as python:
        result = python.infer("m", path)
    assert by_http["kind"] == result.kind == kind
    assert_same(
        {
            "HTTP": items_of_json(by_http),
            "tidlctl": items_of_json(by_cli),
            "C": json.loads(run("print-results", url, "m", path).stdout)[0],
            "Python": items_of_python(result),
            "asyncio": items_of_python(asyncio.run(infer_async(url, "m", path))),
        }
    )
    if count:
        items = items_of_json(by_cli)
        assert all(label == f"m{index}" for index, label, *_ in items)
        text = tidlctl("infer", "m", path, server=url).stdout
        assert all(f" {label} " in text for _, label, *_ in items)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_drawn(daemon, client, ctl, make_model, path, kind):
    network, count, meta = KINDS[kind]
    label_all(client, "m", make_model(network), count, **meta)
    ctl("infer", "m", path, "--draw", path.with_name("drawn.png"))
    with tidld.Client(daemon.url) as python:
        drawings = [Image.open(path.with_name("drawn.png")), python.infer("m", path).draw()]
    assert all(ImageChops.difference(each, Image.open(path)).getbbox() for each in drawings)


def test_a_chain_of_models_says_the_same(daemon, client, ctl, make_model, path):
    label_all(client, "m", make_model("detector"), BOX_CLASSES, preprocess={"ti_type": 4})
    label_all(client, "second", make_model(), 10)
    (by_cli,) = ctl.json("infer", "m", path, "--then", "second")["outputs"]
    with tidld.Client(daemon.url) as python:
        result = python.infer("m", path, then="second")
    assert_same(
        {
            "tidlctl": items_of_json(by_cli),
            "C": json.loads(run("print-results", daemon.url, "m", path, "second").stdout)[0],
            "Python": items_of_python(result),
        }
    )
    best = next(box.then for box in result.boxes() if box.then).top(1)[0]
    assert (
        f"{best.index} second{best.index} (" in ctl("infer", "m", path, "--then", "second").stdout
    )
