"""Programs as users write them: C against libtidld, and GStreamer pipelines."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, environment, sanitizers
from rpc import WAIT_SECONDS

BOX_CLASSES, MASK_CLASSES = 4, 4  # of make-model's detector and segmenter

needs_gstreamer = pytest.mark.skipif(
    not (shutil.which("gst-launch-1.0") and (BUILD / "lib/libgsttidld.so").exists())
    or bool(sanitizers()),
    reason="needs GStreamer, which cannot load an element with sanitizers",
)


def compiled(source, path):
    """The program of a C source, linked with the build's libtidld.so."""
    path.with_suffix(".c").write_text(source)
    flags = ["-std=c99", "-D_POSIX_C_SOURCE=200809L", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    flags += [f"-fsanitize={sanitizers()}"] if sanitizers() else []
    flags += [f"-I{ROOT}/client/lib/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run(["cc", path.with_suffix(".c"), "-o", path, *flags, "-ltidld"], check=True)
    return path


def gst_command(pipeline):
    settings = {"GST_PLUGIN_PATH": str(BUILD / "lib"), "GST_REGISTRY": str(BUILD / "gst-registry")}
    return {"args": ["gst-launch-1.0", "-m", *pipeline.split()], "env": environment(settings)}


def gst_launch(pipeline, status=0):
    """Runs a pipeline to its end, and gives what it printed."""
    done = subprocess.run(
        **gst_command(pipeline), capture_output=True, text=True, timeout=WAIT_SECONDS, check=False
    )
    assert done.returncode == status, done.stderr
    assert "CRITICAL" not in done.stderr
    return done.stdout + done.stderr


def gst_messages(printed):
    """Each of the element's messages, without GStreamer's quoting."""
    lines = re.findall(r"\(element\): tidld, (.*)", printed)
    return [re.sub(r'"|\(\w+\)', "", line.replace("\\", "")) for line in lines]


def gst_boxes(message):
    """[index, score, left, top, right, bottom] for each box."""
    pattern = (
        r"detection, label_id=(\d+), label=[^,]*, confidence=([^,]+), left=([^,]+), top=([^,]+), "
        r"right=([^,]+), bottom=([\d.]+)"
    )
    return [[float(value) for value in box] for box in re.findall(pattern, message)]


def yuv_planes(rgb, bt709=False, full=False):
    """Y, U and V at the picture's size."""
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    rgb = rgb.astype(float)
    luma = rgb @ [red, 1 - red - blue, blue]
    scale = 1 if full else 224 / 255
    u = 128 + scale * (rgb[..., 2] - luma) / (2 - 2 * blue)
    v = 128 + scale * (rgb[..., 0] - luma) / (2 - 2 * red)
    planes = luma if full else 16 + luma * 219 / 255, u, v
    return [np.rint(plane).clip(0, 255).astype(np.uint8) for plane in planes]


def label_all(client, name, model, count, **meta):
    """Loads a model with `count` labels in each form that model.json allows."""
    forms = [
        lambda text: text,
        lambda text: {"label": text, "synset": "n01440764"},
        lambda text: {"label": text, "color_bgr": [10, 10, 250]},
    ]
    labels = [forms[i % len(forms)](f"{name}{i}") for i in range(count)]
    return client.load(name, model, meta={"labels": labels, **meta})
