"""tidlctl stats and bench."""

import csv
import itertools
import json
import re

import pytest
from harness import on_terminal

FRAMES = 20


@pytest.fixture
def stats(client, make_model):
    """The daemon's figures after some frames of full contrast, which make layers clip."""
    model = make_model()
    client.load("m", model, range="stored")
    for _ in range(FRAMES):
        client.infer("m", bytes(255 * (byte & 1) for byte in model.frame))
    return client.call("stats", model="m")


def test_the_table_marks_the_slow_layer_and_those_that_clip(ctl, stats):
    text = ctl("stats", "m", env={"LC_ALL": "C.UTF-8"}).stdout
    rows = {int(row[1]): row[0] for row in re.finditer(r"^ *(\d+)  layer\d+ .*", text, re.M)}
    assert list(rows) == [layer["index"] for layer in stats["layers"]]

    slowest = max(stats["layers"], key=lambda layer: layer["time_us"]["mean"])["index"]
    assert [index for index, row in rows.items() if "slowest" in row] == [slowest]
    assert "█" * 16 in rows[slowest]
    assert f"Slowest: layer {slowest} " in text

    clipping = [layer["index"] for layer in stats["layers"] if (layer["saturated"] or 0) >= 0.01]
    assert clipping
    assert [index for index, row in rows.items() if "clips" in row] == clipping
    assert "--range frame" in text
    assert ctl("stats", "m", env={"LC_ALL": "C"}).stdout.isascii()


def test_a_winning_logit_that_clips_is_not_called_fine(ctl, client, make_model):
    model = make_model()
    client.load("m", model, range="stored")
    for frame in (model.frame, *(bytes([level]) * len(model.frame) for level in (0, 128, 255))):
        client.infer("m", frame)
    share = ctl.json("stats", "m")["winner_saturated"]
    text = ctl("stats", "m").stdout
    assert f"The winning class's logit clips in {share:.1%} of the frames" in text
    assert "No layer clips" not in text


def test_watch_fits_a_small_terminal(daemon, stats):
    words = ("-s", daemon.url, "stats", "m", "--watch", "--count", "1")
    screen = on_terminal(*words, env={"NO_COLOR": "1"}, size=(19, 80)).removeprefix("\x1b[H\x1b[J")
    lines = screen.splitlines()
    assert len(lines) < 19
    assert max(map(len, lines)) <= 80
    assert all(word in screen for word in ("slowest", "clips", "taller window", "more columns"))

    screen = on_terminal(*words, size=(60, 200))
    assert "window" not in screen
    assert all(layer["name"] in screen for layer in stats["layers"])


def test_before_the_first_frame_nothing_is_made_up(ctl, client, make_model):
    client.load("m", make_model())
    text = ctl("stats", "m").stdout
    assert "No frame has run yet" in text
    assert not re.search(r"nan|inf\b|slowest", text)
    rows = csv.DictReader(ctl("stats", "m", "--csv").stdout.splitlines())
    assert {(row["mean_us"], row["saturated"]) for row in rows} == {("", "")}


def test_csv_has_the_daemons_figures(ctl, stats):
    rows = csv.DictReader(ctl("stats", "m", "--csv").stdout.splitlines())
    for row, layer in zip(rows, stats["layers"], strict=True):
        assert (int(row["index"]), row["type"], int(row["macs"])) == (
            layer["index"],
            layer["type"],
            layer["macs"],
        )
        assert float(row["p99_us"]) == pytest.approx(layer["time_us"]["p99"])


def test_names_stay_text_in_csv_and_on_the_terminal(ctl, client, make_model):
    names = ["=1+1", " @SUM(A1)", "-2", 'a,"b"', "x\ny\x1b[2J"]
    model = make_model()
    count = client.load("plain", model)["layers"][-1]["index"] + 2
    layers = [{}, *({"name": name} for name in names)]
    client.load("m", model, meta={"layers": layers + [{}] * (count - len(layers))})
    rows = list(csv.DictReader(ctl("stats", "m", "--csv").stdout.splitlines()))
    assert [row["name"] for row in rows[:5]] == [
        "'=1+1",
        "' @SUM(A1)",
        "'-2",
        'a,"b"',
        "x\\x0ay\\x1b[2J",
    ]
    assert "\x1b" not in ctl("stats", "m").stdout + ctl("show", "m").stdout


def test_the_timeline_has_a_track_for_each_core(ctl, stats, tmp_path):
    ctl("stats", "m", "--perfetto", tmp_path / "t.json")
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    tracks = {event["tid"] for event in events if event["name"] == "thread_name"}
    runs = [event for event in events if event["ph"] == "X"]
    assert len(tracks) == len(stats["cores"])
    assert len(runs) == FRAMES * len(stats["groups"])
    assert {run["tid"] for run in runs} <= tracks
    for before, after in itertools.pairwise(sorted(runs, key=lambda run: (run["tid"], run["ts"]))):
        assert before["tid"] != after["tid"] or before["ts"] + before["dur"] <= after["ts"] + 0.01


@pytest.mark.usefixtures("stats")
def test_watch_reads_again_and_reset_starts_over(ctl):
    done = ctl("stats", "m", "--watch", "--interval", 0, "--count", 3, "--reset", "--json")
    assert [json.loads(line)["frames"] for line in done.stdout.splitlines()] == [FRAMES, 0, 0]
    assert (
        ctl("stats", "m", "--watch", "--interval", 0, "--count", 2, "--csv").stdout.count("index,")
        == 1
    )


def test_bench_reports_throughput_and_percentiles(ctl, client, make_model):
    model = make_model()
    client.load("m", model)
    report = ctl.json("bench", "m", "--frames", 50, "--in-flight", 4)
    assert (report["frames"], report["in_flight"]) == (50, 4)
    assert client.call("stats", model="m")["frames"] == 50 + 2  # and the warm-up
    assert report["frames_per_second"] == pytest.approx(50 / report["seconds"])
    latency = [report["latency_us"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert latency == sorted(latency)
    assert 0 < report["run_us"]["mean"] < report["latency_us"]["mean"]

    text = ctl("bench", "m", "--seconds", 0.05, "--input", model.folder / "frame.y").stdout
    assert re.search(r"m version 1: [\d.]+ frames a second", text)
    assert "p99" in text
