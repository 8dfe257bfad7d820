"""What an earlier release stored, packaged and answered still holds. See tests/compatibility/."""

import json

import pytest
from harness import ROOT, execute
from recording import arguments_of, differences

FOLDER = ROOT / "tests" / "compatibility"


@pytest.fixture(params=sorted(path.stem for path in FOLDER.glob("*.jsonl")))
def calls(request, tmp_path):
    """The recorded calls. Their archive is unpacked in tmp_path."""
    execute("tar", "-xJf", FOLDER / f"{request.param}.tar.xz", "-C", tmp_path)
    return list(map(json.loads, (FOLDER / f"{request.param}.jsonl").read_text().splitlines()))


def test_the_store_opens_and_the_calls_get_their_answers(start_daemon, calls, tmp_path, sp):
    client = start_daemon("--store", tmp_path / "store").connect(sp=sp)
    for number, call in enumerate(calls, 1):
        arguments = arguments_of(call["arguments"], tmp_path)
        if call["method"] == "model.load":
            arguments.setdefault("range", "stored")  # the default then
        if arguments.get("meta", {}).get("labels") == ["é", "<b>"]:
            # Two labels for ten classes are refused now. The version stored with them still runs.
            assert client.refusal("model.load", **arguments).code == "invalid_model"
            client.call("model.activate", name="small", version=call["result"]["version"])
            call["method"], arguments = "model.get", {"name": "small"}
        error, result = client.attempt(call["method"], **arguments)
        breaks = [*differences(call["error"], error), *differences(call["result"], result)]
        assert not breaks, f"line {number}, {call['method']}"


def test_the_package_gives_the_same_digest_and_outputs(daemon, client, tidlctl, calls, tmp_path):
    tidlctl("check", tmp_path / "package")
    tidlctl("load", "fashion", tmp_path / "package", server=daemon)
    call = next(call for call in calls if call["method"] == "infer")
    result = client.call("infer", **arguments_of(call["arguments"], tmp_path))
    assert not list(differences(call["result"], result))


def test_only_an_added_field_is_no_break():
    recorded = {"a": [1, {"hex": "00"}], "b": {"any": "number"}}
    assert not list(differences(recorded, {"a": [1, b"\0"], "b": 0.5, "c": 1}))
    for change in ({"a": [1]}, {"a": [1, b"\1"]}, {"a": [True, b"\0"]}, {"b": None}, {"b": "1"}):
        assert list(differences(recorded, {"a": [1, b"\0"], "b": 2, **change})), change
    assert list(differences(recorded, {"b": 2}))
