"""Changes through the clients: each takes effect once, and several boards go by content."""

import contextlib
import json
import os
import sys
import threading

import pytest
import tidld
from fake_servers import lossy_proxy
from feed import Feed, noise_frames
from fleet import server_options
from harness import DEMO, ROOT, execute, program
from products import compiled


def versions_of(daemon):
    return daemon.connect().versions()["m"]


def load_seeds(daemon, make_model, *seeds):
    return [daemon.connect().load("m", make_model(seed=seed, side=16)) for seed in seeds]


@pytest.mark.parametrize("language", ["C", "Python"])
@pytest.mark.parametrize("action", ["load", "activate", "unload"])
def test_a_resent_change_does_not_undo_a_later_one(daemon, tidlctl, make_model, language, action):
    load_seeds(daemon, make_model, 1, 2, 3)
    operands = {"load": [make_model(seed=1, side=16).folder], "activate": [1], "unload": []}[action]

    def another_admin():
        daemon.connect().call("model.activate", name="m", version=2)
        return "cut"

    with lossy_proxy(daemon, f"model.{action}".encode(), another_admin) as url:
        if language == "C":
            tidlctl(action, "m", *operands, server=url)
        else:
            with tidld.Client(url) as python:
                getattr(python, action)("m", *operands)
    assert versions_of(daemon)[0] == 2


def test_a_rollback_that_timed_out_is_completed_by_the_next(
    daemon, tidlctl, make_model, state_home
):
    first, _ = load_seeds(daemon, make_model, 1, 2)
    with lossy_proxy(daemon, b"model.rollback", lambda: "silence") as url:
        lost = tidlctl("--timeout", 1, "rollback", "m", server=url, status=1)
        assert f"activate version {first['identity'][:12]}" in lost.stderr
        assert "had made this rollback already" in tidlctl("rollback", "m", server=url).stderr
        assert versions_of(daemon)[0] == 1
        tidlctl("rollback", "m", server=url)
        assert versions_of(daemon)[0] == 2
    assert not list((state_home / "tidlctl").iterdir())

    with lossy_proxy(daemon, b"model.rollback", lambda: "silence") as url:
        python = tidld.Client(url, timeout=1)
        with pytest.raises(tidld.DeadlineExceededError, match="activate version 1"):
            python.rollback("m")
        assert [python.rollback("m").active for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("language", ["C", "Python"])
@pytest.mark.parametrize("who", ["the same client", "another admin"])
def test_an_unanswered_rollback_does_not_swallow_a_later_one(
    daemon, tidlctl, make_model, language, who
):
    load_seeds(daemon, make_model, 1, 2, 3)
    with lossy_proxy(daemon, b"model.rollback", lambda: "silence") as url:
        python = tidld.Client(url, timeout=2)

        def change(action, *operands, status=0):
            if language == "C":
                timeout = 1 if status else 60
                tidlctl("--timeout", timeout, action, "m", *operands, server=url, status=status)
            else:
                with pytest.raises(tidld.Error) if status else contextlib.nullcontext():
                    getattr(python, action)("m", *operands)

        change("rollback", status=1)
        wanted = 3 if who == "the same client" else 1
        for version in (wanted, 2):
            if who == "the same client":
                change("activate", version)
            else:
                daemon.connect().call("model.activate", name="m", version=version)
        change("rollback")
        python.close()
    assert versions_of(daemon)[0] == wanted


TWO_ROLLBACKS = """
#include <tidld.h>
int main(int argc, char **argv)
{
    struct tidld_options options = {.timeout_ms = 2000};
    struct tidld *client = tidld_open(argv[argc - 1], &options, NULL);
    const struct tidld_change *lost = tidld_rollback(client, "m", 0);
    tidld_free(tidld_rollback(client, "other", 0));
    const struct tidld_change *again = tidld_rollback(client, "m", 0);
    int status = lost || !again || again->active != 1;
    tidld_free(again);
    tidld_close(client);
    return status;
}
"""


def test_each_name_remembers_its_own_unanswered_rollback(daemon, make_model, tmp_path):
    load_seeds(daemon, make_model, 1, 2)
    for seed in (1, 2):
        daemon.connect().load("other", make_model(seed=seed, side=16))
    user = compiled(TWO_ROLLBACKS, tmp_path / "user")
    with lossy_proxy(daemon, b"model.rollback", lambda: "silence") as url:
        execute(user, url)


def test_boards_that_differ_are_refused_or_addressed_by_content(start_daemon, tidlctl, make_model):
    a, b = start_daemon(), start_daemon()
    bad, good = load_seeds(a, make_model, 1, 2)
    load_seeds(b, make_model, 2, 1)
    both, frame = server_options([a, b]), make_model(side=16).folder / "frame.y"
    for words in (
        ("delete", "m", 1),
        ("activate", "m", 1),
        ("rollback", "m"),
        ("infer", "m", frame),
    ):
        assert "the servers differ" in tidlctl(*both, *words, status=1).stderr
        assert versions_of(a) == versions_of(b) == (2, [1, 2])

    tidlctl(*both, "activate", "m", good["identity"][:12])
    tidlctl(*both, "delete", "m", bad["identity"][:12])
    assert (versions_of(a), versions_of(b)) == ((2, [2]), (1, [1]))
    lines = tidlctl(*both, "infer", "m", *[frame] * 4, "--json").stdout.splitlines()
    assert {json.loads(line)["identity"] for line in lines} == {good["identity"]}

    b.connect().load("m", make_model(seed=2, side=16), range="stored")
    assert "the servers differ" in tidlctl(*both, "infer", "m", frame, status=1).stderr


def test_a_board_that_is_named_twice_changes_once(daemon, tidlctl, make_model):
    load_seeds(daemon, make_model, 1, 2)
    twice = server_options([daemon, daemon.url.replace("127.0.0.1", "localhost")])
    tidlctl(*twice, "rollback", "m")
    tidlctl(*twice, "delete", "m", 2)
    assert versions_of(daemon) == (1, [1])


def test_a_stream_over_several_boards_outlasts_a_rollout(start_daemon, make_model):
    boards, model = [start_daemon(), start_daemon()], make_model(side=16)
    for board in boards:
        load_seeds(board, make_model, 1)
    with Feed(*server_options(boards), "infer", "m", "--format", "raw") as feed:
        for step, board in enumerate([None, *boards]):
            if board:
                load_seeds(board, make_model, 2)
            for count, frame in enumerate(noise_frames(model, 6), 6 * step + 1):
                feed.send([frame])
                feed.wait_for(count)
        feed.finish()
    assert [result["version"] for result in feed.results[-6:]] == [2] * 6


def test_load_says_what_it_read_and_what_changes(daemon, ctl, make_model):
    detector, classifier = make_model("detector").folder, make_model().folder
    assert f"Read {detector}/param.bin" in ctl("load", "m", detector).stdout
    assert "force" in ctl("load", "m", classifier, status=1).stderr
    with tidld.Client(daemon.url) as python, pytest.raises(tidld.InvalidArgumentError) as refusal:
        python.load("m", classifier)
    assert (refusal.value.reason, versions_of(daemon)) == ("result_kind", (1, [1]))
    words = " ".join(ctl("load", "m", classifier, "--force").stdout.split())
    assert "kind was boxes now classes" in words
    ctl("activate", "m", 1, status=1)
    ctl("activate", "m", 1, "--force")


def test_random_weights_are_said_by_load_and_show(ctl, tidlctl, tmp_path):
    source = DEMO / "residual.onnx"
    tidlctl("import", source, "--random-weights", "-o", tmp_path / "net", "--scale", "1/255")
    assert "random" in ctl("load", "m", tmp_path / "net").stderr
    assert "random" in ctl("show", "m").stderr


def test_a_graceful_restart_fails_no_frame(start_daemon, make_model, socket_folder, ipc_url):
    flags = ("--listen", ipc_url, "--store", socket_folder / "store", "--pace")
    daemon, model = start_daemon(*flags), make_model(side=96)
    daemon.connect().load("m", model)
    with Feed("-s", daemon.url, "infer", "m", "--format", "raw") as feed:
        sender = threading.Thread(target=feed.send, args=[[model.frame] * 120])
        sender.start()
        feed.wait_for(5)
        daemon.stop()
        start_daemon(*flags)
        sender.join()
        feed.finish()
    assert len(feed.results) == 120


def test_a_socket_that_the_user_may_not_open_is_called_so(start_daemon, socket_folder, ipc_url):
    daemon = start_daemon("--listen", ipc_url)
    (socket_folder / "s").chmod(0)
    unprivileged = (
        ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    )
    settings = {"TIDLD_SERVER": daemon.url, "PYTHONPATH": str(ROOT / "client/python")}
    for words in (
        [program("tidlctl"), "info"],
        [sys.executable, "-c", "import tidld; tidld.Client().ping()"],
    ):
        done = execute(*unprivileged, *words, env=settings, status=1)
        assert f"permission denied for {daemon.url}; join the group" in done.stderr
