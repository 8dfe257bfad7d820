"""Pixels that C and Python pass to a local daemon in shared memory."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tidld
from feed import Feed
from harness import environment, wait_until
from products import COLOUR_BLOCKS, compiled

# Sends a frame for each byte of its input, filled with that byte, and says whether it was answered.
FRAME_FOR_EACH_BYTE = """
#include <stdio.h>
#include <string.h>
#include <tidld.h>
static char pixels[256 * 256];
int main(int argc, char **argv)
{
    struct tidld_options options = {.timeout_ms = 1000};
    struct tidld *client = tidld_open(argv[argc - 1], &options, NULL);
    struct tidld_frame frame = {.model = "m", .data = pixels, .size = sizeof pixels,
                                .format = "gray", .width = 256, .height = 256};
    for (int byte; (byte = getchar()) != EOF; fflush(stdout)) {
        memset(pixels, byte, sizeof pixels);
        const struct tidld_result *result = tidld_infer(client, &frame, NULL);
        putchar(result ? 'y' : 'n');
        tidld_free(result);
    }
    tidld_close(client);
    return 0;
}
"""


@pytest.mark.parametrize("language", ["C", "Python"])
def test_a_frame_that_timed_out_is_not_overwritten_under_the_daemon(
    start_daemon, make_model, tmp_path, language, ipc_url
):
    daemon = start_daemon("--listen", ipc_url)
    daemon.connect().load("m", make_model(side=16))
    with contextlib.ExitStack() as stack:
        if language == "C":
            words = [compiled(FRAME_FOR_EACH_BYTE, tmp_path / "user"), daemon.url]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            user = stack.enter_context(subprocess.Popen(words, env=environment(), **pipes))
        else:
            python = stack.enter_context(tidld.Client(daemon.url, timeout=1))

        def is_answered(byte):
            if language == "C":
                user.stdin.write(byte)
                return user.stdout.read(1) == b"y"
            with contextlib.suppress(tidld.Error):
                return bool(python.infer("m", byte * 256 * 256, format="gray", size=(256, 256)))
            return False

        def shared_frames():
            """The first byte of each block that the daemon has mapped."""
            maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
            with open(f"/proc/{daemon.process.pid}/mem", "rb", buffering=0) as memory:
                starts = re.findall(r"^(\w+)-.*memfd:", maps, re.MULTILINE)
                return {os.pread(memory.fileno(), 1, int(start, 16)) for start in starts}

        wait_until(lambda: is_answered(b"a") and b"a" in shared_frames(), "a shared frame")
        with daemon.frozen():
            assert not is_answered(b"b") and not is_answered(b"c")
            assert b"b" in shared_frames()
        wait_until(lambda: is_answered(b"d") and b"d" in shared_frames(), "sharing again")


def bytes_read(process):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


@pytest.mark.parametrize("language", ["C", "Python"])
def test_pixels_go_through_shared_memory_and_outlast_a_restart(
    start_daemon, make_model, socket_folder, language, ipc_url
):
    flags = ("--listen", ipc_url, "--store", socket_folder / "store")
    daemon = start_daemon(*flags)
    daemon.connect().load("m", make_model())
    frames = [np.roll(COLOUR_BLOCKS, 40 * i, 1).tobytes() for i in range(4)]
    given = [{"format": "rgb", "width": 256, "height": 192, "data": frame} for frame in frames]
    wanted = [daemon.connect().call("infer", model="m", input=each, top=1) for each in given]
    wanted = [result["outputs"][0]["classes"][0]["score"] for result in wanted]
    words = ("-s", daemon.url, "infer", "m", "--format", "rgb", "--size", "256x192")
    with Feed(*words) as feed, tidld.Client(daemon.url) as python:

        def scores():
            if language == "Python":
                results = python.stream("m", frames, format="rgb", size=(256, 192))
                return [result.top(1)[0].score for result in results]
            feed.results.clear()
            feed.send(frames)
            feed.wait_for(len(frames))
            return [result["outputs"][0]["classes"][0]["score"] for result in feed.results]

        for _ in range(2):
            assert scores() == pytest.approx(wanted)
            before = bytes_read(daemon.process)
            assert scores() == pytest.approx(wanted)
            assert bytes_read(daemon.process) - before < len(frames[0])
            daemon.kill()
            daemon = start_daemon(*flags)
