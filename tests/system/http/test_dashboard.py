"""The dashboard, in Chromium. With TIDLD_SCREENSHOTS set, each test leaves its page there."""

import base64
import http.server
import io
import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from harness import ADMIN, USER, wait_until
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from rpc import WAIT_SECONDS
from web import HTML_LABELS, INFER, encoded, labelled, picture, start_web

pytestmark = [pytest.mark.heavy, pytest.mark.http]

DROP = """(target, files) => {
    const dataTransfer = new DataTransfer();
    const bytesOf = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
    for (const [name, text] of Object.entries(files))
        dataTransfer.items.add(new File([bytesOf(text)], name));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""

PIXEL = """(canvas, [x, y]) => [...canvas.getContext("2d").getImageData(
    Math.floor(x * canvas.width), Math.floor(y * canvas.height), 1, 1).data].slice(0, 3)"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=WAIT_SECONDS * 1000)
    path = shutil.which("chromium")
    assert path, "these tests need Debian's chromium; run deploy/install-deps.sh test"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu"], timeout=WAIT_SECONDS * 1000
        )


@pytest.fixture
def page(browser, request):
    """A page that may raise no script error, open no dialog and break no rule of its policy."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    page.set_default_timeout(WAIT_SECONDS * 1000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    if folder := os.environ.get("TIDLD_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    page.close()
    assert not faults


def drop(page, selector, files):
    page.locator(selector).evaluate(DROP, {name: encoded(data) for name, data in files.items()})


def test_a_picture_its_layers_and_a_rollback(page, web, make_model):
    rpc, model = web.daemon.connect(), make_model()
    count = rpc.load("m", make_model(seed=2), meta=labelled())["layers"][-1]["index"] + 2
    layers = [{"name": f"<b>{i}</b>"} for i in range(count)]
    rpc.load(
        "m",
        model,
        meta=labelled(HTML_LABELS) | {"layers": layers},
        groups=f"1-2:eve,3-{count - 2}:dsp",
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(web.url)
    expect(page.locator(".core")).to_have_count(len(rpc.call("info")["cores"]))
    expect(page.locator("#layers-note")).to_contain_text("No frame has run")

    drop(page, "#picture", {"<i>cat.png": picture()})
    expect(page.locator("#layers-note")).to_contain_text("The latest frame")
    stats = rpc.call("stats", model="m")["layers"]
    slowest = max(layer["time_us"]["mean"] for layer in stats)
    expect(page.locator(".layer bdi")).to_have_text([layer["name"] for layer in stats])
    bars = page.locator(".layer .bar").evaluate_all(
        "all => all.map((b) => [parseFloat(b.style.width), getComputedStyle(b).backgroundColor])"
    )
    widths = [100 * layer["time_us"]["mean"] / slowest for layer in stats]
    assert [width for width, _ in bars] == pytest.approx(widths, abs=0.01)
    painted = {(layer["core"], colour) for layer, (_, colour) in zip(stats, bars, strict=True)}
    assert len(painted) == len({colour for _, colour in painted}) == 2

    classes = web.post(INFER, picture()).json["outputs"][0]["classes"]
    expect(page.locator(".finding .name")).to_have_text([found["label"] for found in classes])
    expect(page.locator(".finding .figure").first).to_have_text(f"{classes[0]['score']:.1%}")
    assert any("<" in found["label"] for found in classes)
    assert page.locator("main img, main script, main b, main i").count() == 0

    page.get_by_role("button", name="Roll back m").focus()
    page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("<i>cat.png · m version 1")
    expect(page.locator(".finding .name").first).to_contain_text("thing")
    expect(page.get_by_role("button", name="Roll back m")).to_be_focused()
    assert rpc.call("model.get", name="m")["active"] == 1
    page.get_by_role("button", name="Activate m version 2").click()
    expect(page.locator("#layers-title")).to_have_text("Layers of m, version 2")

    drop(page, "#picture", {"cat.gif": picture("GIF")})
    expect(page.locator("#picture-problem")).to_contain_text("GIF")
    assert all(url.startswith(web.url) for url in asked)


def test_boxes_masks_and_saturation(page, web, make_model):
    rpc = web.daemon.connect()
    for kind in ("detector", "segmenter"):
        rpc.load(kind, make_model(kind), meta=labelled(HTML_LABELS, kind))
    file = picture(size=(64, 64))
    page.emulate_media(color_scheme="dark")
    page.goto(web.url)
    expect(page.locator("#picture-hint")).to_contain_text("detector")
    page.locator("#picture-file").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": file}
    )

    (found,) = web.post("/v2/models/detector/infer?draw", file).json["outputs"]
    expect(page.locator(".finding .name")).to_have_text([box["label"] for box in found["boxes"]])
    best = found["boxes"][0]
    left, top, _, bottom = best["pixels"]
    edge = page.locator("#canvas").evaluate(PIXEL, [left / 64, (top + bottom) / 128])
    assert edge == found["colours"][str(best["index"])]

    page.get_by_role("button", name="segmenter").click()
    (found,) = web.post("/v2/models/segmenter/infer?draw", file).json["outputs"]
    expect(page.locator(".finding .name")).to_have_text([row["label"] for row in found["shares"]])
    _, height, width = found["shape"]
    under = Image.open(io.BytesIO(file)).getpixel((0, 0))
    over = found["colours"][str(base64.b64decode(found["mask"])[0])]
    corner = page.locator("#canvas").evaluate(PIXEL, [0.5 / width, 0.5 / height])
    assert corner == pytest.approx([(a + b) / 2 for a, b in zip(under, over, strict=True)], abs=3)

    page.goto("about:blank")  # which forgets the picture
    model = make_model()
    rpc.load("glaring", model, range="stored")
    rpc.infer("glaring", bytes(255 * (byte & 1) for byte in model.frame))
    page.goto(f"{web.url}/#glaring")
    layers = rpc.call("stats", model="glaring")["layers"]
    clipping = [layer["name"] for layer in layers if (layer["saturated"] or 0) >= 0.01]
    assert clipping
    expect(page.locator(".layer:has(.saturated) bdi")).to_have_text(clipping)


def test_tokens_packages_and_a_daemon_that_stops(page, start_daemon, make_model, tokens, tmp_path):
    web = start_web(start_daemon, "--tokens", tokens)
    model = make_model()

    def sign_in(token):
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.insert_text(token)
        page.keyboard.press("Enter")

    page.goto(web.url)
    sign_in("wrong")
    expect(page.locator("#token-problem")).to_contain_text("not known")
    sign_in(USER)
    expect(page.locator("#no-models")).to_be_visible()
    expect(page.locator("#package")).to_be_hidden()
    page.get_by_role("button", name="Forget token").click()
    sign_in(ADMIN)

    folder = tmp_path / "my cats"
    shutil.copytree(model.folder, folder)
    (folder / "model.json").write_text(json.dumps(labelled()))
    expect(page.locator("#package")).to_be_visible()
    page.locator("#package-folder").set_input_files(folder)
    expect(page.locator("#package-name")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#package-status")).to_contain_text("my-cats version 1 is active")
    rpc = web.daemon.connect(ADMIN)
    assert rpc.call("model.get", name="my-cats")["meta"]["labels"] == labelled()["labels"]
    expect(page.locator(".model.selected")).to_contain_text("my-cats")

    drop(page, "#package", {"net.bin": model.net})
    expect(page.locator("#package-problem")).to_contain_text("no param.bin")
    drop(page, "#package", {"net.bin": model.net, "param.bin": model.param[:-1]})
    page.get_by_role("button", name="Load and activate").click()
    expect(page.locator("#package-problem")).to_contain_text("param")
    other = make_model(seed=2)
    drop(page, "#package", {"tidl_net_lenet.bin": other.net, "tidl_param_lenet.bin": other.param})
    page.get_by_role("button", name="Load and activate").click()
    expect(page.locator("#layers-title")).to_have_text("Layers of my-cats, version 2")

    web.daemon.stop()
    expect(page.locator("#offline")).to_contain_text("does not answer")


def test_a_page_of_another_origin_changes_nothing(page, web, make_model):
    rpc = web.daemon.connect()
    rpc.load("m", make_model())
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), http.server.BaseHTTPRequestHandler
    ) as other:
        threading.Thread(target=other.serve_forever, args=(0.05,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        unload = f"{web.url}/v2/repository/models/m/unload"
        page.evaluate(
            "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", unload
        )
        other.shutdown()
    assert rpc.call("model.get", name="m")["active"] == 1
    assert b'{method="unknown",code="unauthorized"} 1' in web.get("/metrics").body


def test_a_live_camera_its_points_and_a_shadow(page, web, make_model):
    rpc, meta = web.daemon.connect(), {"decode": "points"}
    identity = rpc.load("m", make_model(), meta=meta)["identity"]
    rpc.load("m", make_model(seed=2), meta=meta, shadow=True)
    frame = {"format": "rgb", "width": 2, "height": 2, "data": bytes([10, 120, 240] * 4)}

    def send(camera):
        return rpc.call("infer", model="m", input=frame, camera=camera, draw=True)["outputs"][0]

    found, _ = send("<b>front"), send("rear")
    page.goto(web.url)
    expect(page.locator("#camera-rows .name")).to_have_text(["<b>front", "rear"])
    expect(page.locator(".version:has(.active) code")).to_have_text(identity[:8])
    expect(page.locator("#shadow")).to_contain_text("Shadow version 2 has run")
    page.get_by_role("button", name="Watch <b>front").click()
    wait_until(lambda: send("<b>front") and page.locator("#live").is_visible())
    expect(page.locator("#live .finding")).to_have_count(5)
    assert page.locator("#live-canvas").evaluate(PIXEL, [0.99, 0.99]) == [10, 120, 240]
    last = found["points"][-1]
    assert page.locator("#live-canvas").evaluate(PIXEL, last["point"]) == found["colours"]["4"]
    page.get_by_role("button", name="Stop <b>front").click()
    expect(page.locator("#live")).to_be_hidden()
