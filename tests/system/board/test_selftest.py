"""tidlctl selftest, on the simulator and on the mock of TI's runtime with its defects."""

import json

import pytest
from harness import USER

ELTWISE, SPLIT = 5, 13


def layers_with(report, kind, result):
    (core,) = (core for core in report["cores"] if core["kind"] == kind)
    return [layer for layer in core["layers"] if layer["outcome"] == result]


def test_selftest_passes_on_the_simulator_and_leaves_only_the_users_models(
    daemon, client, tidlctl, make_model
):
    client.load("mine", make_model())
    client.load("tidlctl-selftest", make_model(), activate=False)
    assert "Every core gives the reference's bytes" in tidlctl("selftest", server=daemon).stdout
    assert all(core["runs"] > 0 for core in client.call("info")["cores"])
    assert [model["name"] for model in client.call("model.list")["models"]] == ["mine"]


def test_layers_that_ti_lacks_run_on_the_cpu_and_the_rest_on_tis_cores(start_on_ti, tidlctl):
    report = tidlctl.json("selftest", server=start_on_ti("--cores", "eve=1,cpu=1"))
    moved = {layer["type"] for layer in layers_with(report, "eve", "elsewhere")}
    assert moved == {"Table", "ChannelProduct", "Resize", "StridedSlice", "Normalize"}
    assert len(layers_with(report, "eve", "exact")) > 40
    assert layers_with(report, "cpu", "exact") == report["cores"][1]["layers"]


def test_selftest_needs_the_admin_role(start_daemon, tidlctl, tokens):
    daemon = start_daemon("--tokens", tokens)
    done = tidlctl("selftest", server=daemon, status=1, env={"TIDLD_TOKEN": USER})
    assert "admin" in done.stderr


@pytest.mark.parametrize(
    ("freeze", "history", "ranges", "advice"),
    [
        (0, "auto", "steady", "keep this"),
        (100, "20,5", "drift", "--ti-history auto"),
        (-1, "auto", "steady", "keep this"),
        (-1, "fresh", "steady", "keep this"),
    ],
)
def test_selftest_says_which_history_to_use(start_on_ti, tidlctl, freeze, history, ranges, advice):
    daemon = start_on_ti("--cores", "eve=1,dsp=1", "--ti-history", history, freeze=freeze)
    report = tidlctl.json("selftest", server=daemon)
    assert [core["ranges"] for core in report["cores"]] == [ranges, ranges]
    assert advice in report["advice"]


def test_ranges_that_pass_the_probe_and_drift_all_the_same_call_for_fresh(start_on_ti, tidlctl):
    daemon = start_on_ti("--cores", "dsp=1", drifts=ELTWISE)
    assert "--ti-history fresh" in tidlctl.json("selftest", server=daemon, status=1)["advice"]
    daemon.stop()
    tidlctl(
        "selftest", server=start_on_ti("--cores", "dsp=1", "--ti-history", "fresh", drifts=ELTWISE)
    )


def test_a_history_that_freezes_only_the_eves_is_not_used(start_on_ti, tidlctl):
    report = tidlctl.json("selftest", server=start_on_ti("--cores", "eve=1,dsp=1", dsp_freeze=-1))
    assert [core["ranges"] for core in report["cores"]] == ["steady", "steady"]


def test_selftest_names_a_wrong_layer_and_not_those_after_it(start_on_ti, tidlctl):
    daemon = start_on_ti("--cores", "dsp=1,cpu=1", miscomputes=ELTWISE)
    report = tidlctl.json("selftest", server=daemon, status=1)
    assert [core["passed"] for core in report["cores"]] == [False, True]
    assert {layer["type"] for layer in layers_with(report, "dsp", "wrong")} == {"EltWise"}
    assert "(EltWise), wrong: " in tidlctl("selftest", server=daemon, status=1).stdout


@pytest.mark.parametrize(
    ("defect", "result", "status"), [("refuses", "refused", 0), ("dies_of", "failed", 1)]
)
def test_selftest_finds_the_layer_that_stops_the_network(
    start_on_ti, tidlctl, defect, result, status
):
    daemon = start_on_ti("--cores", "dsp=1", **{defect: SPLIT})
    report = tidlctl.json("selftest", server=daemon, status=status)
    assert [layer["type"] for layer in layers_with(report, "dsp", result)] == ["Split"]
    assert len(layers_with(report, "dsp", "exact")) == len(report["cores"][0]["layers"]) - 1
    assert daemon.connect().call("model.list")["models"] == []


def test_the_report_holds_the_bytes_of_each_probe_that_differs(start_on_ti, tidlctl, tmp_path):
    daemon = start_on_ti("--cores", "eve=1,dsp=2,cpu=1", miscomputes=ELTWISE)
    done = tidlctl("selftest", "--report", tmp_path / "report", server=daemon, status=1)
    assert "On dsp, probe product is wrong" in done.stdout
    report = json.loads((tmp_path / "report").read_text())
    assert any("Backend ti-opencl" in line for line in report["system"]["doctor"])
    (found,) = report["daemons"]
    assert "TI OpenCL 01.01.19.00" in found["info"]["backend_note"]
    eve, dsp, other_dsp, _ = found["cores"]
    assert "probes" in eve and "probes" not in other_dsp and other_dsp["layers"]

    wrong = {probe["name"]: probe for probe in dsp["probes"] if probe["outcome"] == "wrong"}
    assert set(wrong) == {"sum-of-three", "sum-of-unlike-scales", "maximum", "product"}
    assert {probe["outcome"] for probe in dsp["probes"]} <= {"wrong", "exact", "elsewhere"}
    product = wrong["product"]
    assert [len(tensor["hex"]) for tensor in product["inputs"]] == [1024, 1024]
    assert product["found"]["q"] < product["expected"]["q"]

    # The mock takes a millisecond for each layer, and its ranges follow the dimmer frames.
    assert {timing["run_us"] for timing in dsp["timings"]} == {1000}
    assert all(timing["estimated_us"] > 0 for timing in dsp["timings"])
    assert dsp["range_history"][-1] > 2 * dsp["range_history"][0]


def test_the_report_is_written_when_no_daemon_answers(tidlctl, tmp_path):
    server = f"ipc://{tmp_path}/none"
    tidlctl("--server", server, "selftest", "--report", tmp_path / "report", status=1)
    report = json.loads((tmp_path / "report").read_text())
    assert report["daemons"][0]["error"]["code"] == "unavailable"
    assert report["system"]["doctor"] and report["system"]["kernel"]
