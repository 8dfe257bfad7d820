"""The element tidldinfer in real gst-launch-1.0 pipelines."""

import json
import re
import subprocess

import numpy as np
import pytest
from harness import run, wait_until
from PIL import Image
from products import (
    BOX_CLASSES,
    GST_SETTINGS,
    MASK_CLASSES,
    gst_boxes,
    gst_command,
    gst_launch,
    gst_messages,
    label_all,
    needs_gstreamer,
)

pytestmark = needs_gstreamer

FORMATS = ["NV12", "NV21", "I420", "YV12", "YUY2", "UYVY", "RGB", "BGR"]


def from_picture(path, caps):
    return f"filesrc location={path} ! pngdec ! videoconvert ! video/x-raw,{caps}"


@pytest.fixture
def served(start_daemon, socket_folder, ipc_url):
    flags = ("--listen", ipc_url, "--publish", f"ipc://{socket_folder}/pub")
    daemon = start_daemon(*flags)
    daemon.url = ipc_url
    return daemon


@pytest.mark.parametrize(
    "caps",
    [f"format={name}" for name in FORMATS]
    + ["format=NV12,colorimetry=bt709", "format=I420,colorimetry=1:4:0:0"],
)
def test_padded_frames_reach_the_network_as_their_picture_does(served, make_model, tmp_path, caps):
    """Rows of 854 pixels are padded. The preview is what the network saw."""
    served.connect().load("m", make_model(), meta={"preprocess": {"ti_type": 4}})
    blocks = np.random.default_rng(1).integers(30, 226, (2, 2, 3), np.uint8)
    Image.fromarray(np.kron(blocks, np.ones((240, 427, 1), np.uint8))).save(tmp_path / "a.png")
    watcher = served.connect()
    source = from_picture(tmp_path / "a.png", caps)
    pipeline = (
        f"{source} ! imagefreeze is-live=true ! tidldinfer server={served.url} camera=c ! fakesink"
    )
    with subprocess.Popen(**gst_command(pipeline), stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() or watcher.call("stats", model="m")["cameras"])
            preview = watcher.call("camera.watch", camera="c", model="m")["preview"]
        finally:
            process.terminate()
    seen = np.frombuffer(preview["data"], np.uint8).reshape(preview["height"], -1, 3).astype(int)
    assert np.abs(seen[[2, -3]][:, [2, -3]] - blocks).max() <= 4


@pytest.mark.heavy
def test_a_pipeline_finds_a_pngs_boxes_and_nanocat_prints_them(
    served, socket_folder, data, tmp_path
):
    config = data / "tidl/test/testvecs/config/infer/tidl_config_jdetnet.txt"
    run("tidlctl", "-s", served.url, "load", "m", config)
    street = (
        Image.open(data / "tidl/test/testvecs/input/roads/pexels-photo-378570.jpeg")
        .convert("RGB")
        .resize((854, 480))
    )
    street.save(tmp_path / "a.png")
    done = run("tidlctl", "-s", served.url, "--json", "infer", "m", tmp_path / "a.png")
    wanted = [box for box in json.loads(done.stdout)["outputs"][0]["boxes"] if box["score"] > 0.5]
    assert wanted

    subscriber = ["nanocat", "--sub", "--connect", f"ipc://{socket_folder}/pub", "--ascii"]
    source = from_picture(tmp_path / "a.png", "format=NV12,colorimetry=bt709")
    with subprocess.Popen(
        [*subscriber, "--subscribe", "front/", "--recv-timeout", "20"],
        stdout=subprocess.PIPE,
        text=True,
    ) as nanocat:
        try:
            element = f"tidldinfer server={served.url} model=m camera=front"
            printed = gst_launch(f"{source} ! imagefreeze num-buffers=8 ! {element} ! fakesink")
            topic, line = nanocat.stdout.readline().split(" ", 1)
        finally:
            nanocat.terminate()
    messages = gst_messages(printed)
    found = gst_boxes(messages[0])
    assert len(messages) == 8
    for box in wanted:
        assert any(
            index == box["index"] and pixels == pytest.approx(box["pixels"], abs=6)
            for index, _, *pixels in found
        )
    assert topic == "front/m"
    assert [box["pixels"] for box in json.loads(line)["outputs"][0]["boxes"]] == [
        box[2:] for box in found
    ]


def test_frames_keep_their_order_and_are_drawn_on_only_if_asked(served, make_model, tmp_path):
    client = served.connect()
    label_all(client, "roads", make_model("segmenter", side=16), MASK_CLASSES)
    label_all(client, "things", make_model(), 10)
    source = (
        "videotestsrc num-buffers=20 pattern=ball ! video/x-raw,format=I420,width=320,height=240"
    )
    element = f"tidldinfer server={served.url} model=roads,things"
    gst_launch(f"{source} ! filesink location={tmp_path}/plain")
    messages = gst_messages(gst_launch(f"{source} ! {element} ! filesink location={tmp_path}/same"))
    gst_launch(f"{source} ! {element} draw=true ! filesink location={tmp_path}/drawn")
    plain, same, drawn = ((tmp_path / name).read_bytes() for name in ("plain", "same", "drawn"))
    assert plain == same != drawn and len(drawn) == len(plain)
    times = [int(re.search(r"timestamp=(\d+)", message)[1]) for message in messages]
    assert times[::2] == times[1::2] == sorted(set(times)) and len(times) == 40
    assert "shares=<" in messages[0] and re.search(r"classes=<.*label=things\d", messages[1])


def test_boxes_are_attached_as_regions_of_interest(served, make_model):
    client = served.connect()
    label_all(client, "m", make_model("detector"), BOX_CLASSES)
    label_all(client, "second", make_model(), 10)
    element = f"tidldinfer server={served.url} model=m then=second"
    pipeline = f"videotestsrc num-buffers=1 ! video/x-raw,format=RGB ! {element}"
    boxes = gst_boxes(gst_messages(gst_launch(f"{pipeline} ! fakesink"))[0])
    regions = [
        line.split()
        for line in run("print-regions", pipeline, env=GST_SETTINGS).stdout.splitlines()
    ]
    assert (
        [(name, *map(int, place)) for name, *place, _ in regions]
        == [
            (f"m{index:.0f}", left, top, right - left, bottom - top)
            for index, _, left, top, right, bottom in boxes
        ]
        != []
    )
    assert any(re.fullmatch(r"second\d", region[-1]) for region in regions)


def test_a_mistake_ends_the_pipeline_with_its_cause(served):
    pipeline = f"videotestsrc num-buffers=3 ! tidldinfer server={served.url} %s ! fakesink"
    assert "set the property model" in gst_launch(pipeline % "", status=255)
    assert "nobody" in gst_launch(pipeline % "model=nobody", status=1)


def test_a_live_pipeline_outlasts_its_model_and_a_frozen_daemon(served, make_model):
    client = served.connect()
    client.load("m", make_model())
    source = "videotestsrc is-live=true"
    command = gst_command(f"{source} ! tidldinfer server={served.url} ! fakesink silent=false -v")
    with subprocess.Popen(
        **command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:

        def wait_for(words, times=1):
            for _ in range(times):
                assert any(words in line for line in process.stdout)

        try:
            wait_for("tidld, model")
            client.call("model.unload", name="m")
            wait_for("WARNING")
            client.call("model.activate", name="m", version=1)
            wait_for("tidld, model")
            with served.frozen():
                wait_for("the daemon does not answer")
                wait_for("last-message = chain", 10)
            wait_for("tidld, model")
        finally:
            process.terminate()
