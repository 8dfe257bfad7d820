"""Wherever one of TI's models is cut, the answer is that of the uncut run."""

import pytest
from ti_models import LARGE, SMALL, ti_model


@pytest.mark.heavy
@pytest.mark.parametrize("name", SMALL + LARGE)
def test_every_cut_point(data, client, name):
    model = ti_model(data, name)

    def load(groups):
        return client.load("cut", model, groups=groups)

    def answer_and_delete(loaded):
        size = loaded["frame_bytes"]
        result = client.infer("cut", model.frame[:size].ljust(size, b"\0"))
        assert len(result["timing"]["groups"]) == len(loaded["groups"])
        client.call("model.unload", name="cut")
        client.call("model.delete", name="cut", version=loaded["version"])
        return result["outputs"]

    whole = load(None)
    last = max(group["last"] for group in whole["groups"])
    client.call("model.unload", name="cut")
    uncut = answer_and_delete(load([{"first": 1, "last": last, "core": "eve"}]))
    for cut in range(1, last):
        second = "dsp" if cut % 2 else "cpu"
        groups = [
            {"first": 1, "last": cut, "core": "eve"},
            {"first": cut + 1, "last": last, "core": second},
        ]
        assert answer_and_delete(load(groups)) == uncut, f"cut after layer {cut}"
    singly = [{"first": layer, "last": layer, "core": "eve"} for layer in range(1, last + 1)]
    assert answer_and_delete(load(singly)) == uncut
