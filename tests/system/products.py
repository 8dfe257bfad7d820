"""Programs as users write them: C against libtidld, and GStreamer pipelines."""

import re
import shutil

import numpy as np
import pytest
from harness import BUILD, ROOT, environment, execute, sanitizers

BOX_CLASSES, MASK_CLASSES = 4, 4  # of make-model's detector and segmenter

COLOURS = np.random.default_rng(2).integers(30, 226, (2, 2, 3), np.uint8)
COLOUR_BLOCKS = np.kron(COLOURS, np.ones((96, 128, 1), np.uint8))
GST_SETTINGS = {"GST_PLUGIN_PATH": BUILD / "lib", "GST_REGISTRY": BUILD / "gst-registry"}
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
    execute("cc", path.with_suffix(".c"), "-o", path, *flags, "-ltidld")
    return path


def gst_command(pipeline):
    return {"args": ["gst-launch-1.0", "-m", *pipeline.split()], "env": environment(GST_SETTINGS)}


def gst_launch(pipeline, status=0):
    """Runs a pipeline to its end, and gives what it printed."""
    done = execute("gst-launch-1.0", "-m", *pipeline.split(), env=GST_SETTINGS, status=status)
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


def label_all(client, name, model, count, **meta):
    """Loads a model with `count` labels in each form that model.json allows."""
    forms = [
        lambda text: text,
        lambda text: {"label": text, "synset": "n01440764"},
        lambda text: {"label": text, "color_bgr": [10, 10, 250]},
    ]
    labels = [forms[i % len(forms)](f"{name}{i}") for i in range(count)]
    return client.load(name, model, meta={"labels": labels, **meta})
