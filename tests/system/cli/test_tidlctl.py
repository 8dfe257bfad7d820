"""tidlctl's command line, and its commands for models."""

import json
import re
import socket
import subprocess

import pytest
from harness import ADMIN, on_terminal, program
from manual import tidlctl_commands
from rpc import url_of


def test_every_command_has_help_with_examples(tidlctl):
    commands = tidlctl_commands()
    assert {"info", "list", "show", "load", "infer", "stats", "bench", "rollback"} <= set(commands)
    for command in commands:
        page = tidlctl(command, "--help", "--token", "hunter2").stdout
        assert page.startswith(f"Usage: tidlctl {command}")
        assert "Examples:" in page
        assert "hunter2" not in page
        assert max(map(len, page.splitlines())) <= 100, command
    assert tidlctl("help", "load").stdout == tidlctl("load", "-h").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lsit", "did you mean list?"),
        ("list --jsno", "did you mean --json?"),
        ("show", "tidlctl show NAME"),
        ("list more", "'more' is one too many"),
        ("activate m two", "VERSION"),
        ("load m x --range loose", "stored or frame"),
        ("infer m x --top 0", "--top"),
        ("infer m --format nv12", "--size WIDTHxHEIGHT"),
        ("infer m --format nv12 --size 640", "as 480x200"),
        ("infer m x --region 1,2,3", "like 100,50,640,480"),
        ("infer m --input a.png", "NAME=FILE"),
        ("infer m x --draw x.gif", "--draw"),
        ("-s 127.0.0.1:1 -s [::1]:1 bench m", "cannot mix"),
        ("--server= list", "--server is empty"),
        ("--server udp://127.0.0.1 info", "tcp:// or ipc://"),
        ("--server tcp://*:5729 info", "an address to listen on"),
        (f"--server ipc:///{'x' * 115} info", "choose a shorter one"),
    ],
)
def test_a_wrong_command_line_is_status_2(tidlctl, words, message):
    assert message in tidlctl(*words.split(), status=2).stderr
    error = json.loads(tidlctl(*words.split(), "--json", status=2).stdout)["error"]
    assert error["code"] == "invalid_argument"
    assert message in error["message"]


def test_without_a_daemon_it_names_the_url_and_the_way_out(tidlctl):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = url_of(reserved)
        done = tidlctl("info", "--json", server=url, status=1)
    assert f"no daemon is listening at {url}; start tidld" in done.stderr
    assert json.loads(done.stdout)["error"]["code"] == "unavailable"


def test_the_server_may_be_given_in_many_ways(tidlctl, start_daemon, ipc_url):
    daemon = start_daemon("--listen", "tcp://127.0.0.1:0", "--listen", ipc_url)
    tcp, ipc = daemon.urls
    port = tcp.rpartition(":")[2]
    for url in (ipc, f"127.0.0.1:{port}", f"localhost:{port}"):
        assert tidlctl.json("info", "--server", url)["protocol"] == 1
    assert tidlctl.json("info", env={"TIDLD_SERVER": tcp})["protocol"] == 1
    assert tidlctl.json("-s", tcp, "info", env={"TIDLD_SERVER": "udp://x"})["protocol"] == 1


def test_a_token_comes_from_the_option_or_the_environment(tidlctl, start_daemon, tokens):
    daemon = start_daemon("--tokens", tokens)
    assert tidlctl.json("list", server=daemon, status=1)["error"]["code"] == "unauthorized"
    tidlctl("list", "--token", ADMIN, server=daemon)
    tidlctl("list", server=daemon, env={"TIDLD_TOKEN": ADMIN})


def test_info_shows_cores_and_limits(ctl, client):
    info = client.call("info")
    text = ctl("info").stdout
    assert len(re.findall(r"^ +\d+ +(?:eve|dsp|cpu) +ready", text, re.M)) == len(info["cores"])
    assert all(name in text for name in info["limits"])
    assert ctl.json("info")["limits"] == info["limits"]


def test_the_life_of_a_model(ctl, client, make_model):
    def versions():
        (model,) = ctl.json("list")["models"]
        return model["active"], model["versions"]

    first, second = make_model(seed=1).folder, make_model(seed=2).folder
    assert "No models" in ctl("list").stdout
    assert "m: version 1 is active" in ctl("load", "m", first).stdout
    ctl("load", "m", first / "net.bin", first / "param.bin")
    assert versions() == (1, [1])
    assert "tidlctl activate m 2" in ctl("load", "m", second, "--no-activate").stdout
    assert versions() == (1, [1, 2])
    assert "version 2 is active" in ctl("activate", "m", 2).stdout
    assert "version 1 is active" in ctl("rollback", "m").stdout
    assert ctl("list").stdout.splitlines()[1].split()[:5] == ["m", "1", "2", "1,", "2"]
    assert "no version is active" in ctl("unload", "m").stdout
    assert versions() == (None, [1, 2])
    ctl("rollback", "m")
    ctl("delete", "m", 1, status=1)
    assert "version 2 is deleted" in ctl("delete", "m", 2).stdout
    assert versions() == (1, [1])
    shown, served = (
        ctl.json("show", "m"),
        client.call("model.get", name="m"),
    )
    assert (shown.keys(), shown["digest"]) == (served.keys(), served["digest"])
    assert ctl.json("rollback", "x", status=1)["error"]["code"] == "not_found"


def test_load_passes_its_options_on(ctl, client, make_model, tmp_path):
    model = make_model()
    last = client.load("plain", model)["layers"][-1]["index"]
    labels = tmp_path / "labels.txt"
    labels.write_bytes(b"\xef\xbb\xbf" + b"".join(b"kind %c\r\n" % c for c in b"abcdefghij"))
    spec = f"1-2:eve,3-{last}:cpu"
    options = ("--range", "frame", "--groups", spec, "--labels", labels, "--preproc", 4)
    ctl("load", "m", model.folder, *options)
    loaded = client.call("model.get", name="m")
    assert loaded["range"] == "frame"
    assert [(g["first"], g["last"], g["core"]) for g in loaded["groups"]] == [
        (1, 2, "eve"),
        (3, last, "cpu"),
    ]
    assert loaded["meta"]["preprocess"]["ti_type"] == 4
    assert len(loaded["meta"]["labels"]) == 10
    shown = ctl("show", "m").stdout
    assert spec in shown
    assert len(re.findall(r"^ *\d+  layer\d+ ", shown, re.M)) == len(loaded["layers"])
    assert "--groups" in ctl("load", "m", model.folder, "--groups", "1-2:gpu", status=2).stderr


def test_the_groups_that_show_prints_can_be_loaded(ctl, client, make_model):
    folder = make_model("detector").folder
    spec = re.search(r"Groups +(\S+)", ctl("load", "a", folder).stdout)[1]
    assert "+" in spec
    ctl("load", "b", folder, "--groups", spec)
    a, b = (client.call("model.get", name=name)["groups"] for name in "ab")
    assert a == b


def test_a_configs_groups_are_kept(ctl, data):
    config = data / "tidl/test/testvecs/config/infer/tidl_config_j11_v2_lg2.txt"
    groups = ctl.json("load", "m", config)["groups"]
    assert [(g["first"], g["last"], g["core"]) for g in groups] == [(1, 11, "eve"), (12, 14, "dsp")]


def test_a_swapped_pair_is_refused(ctl, make_model):
    folder = make_model().folder
    done = ctl("load", "m", folder / "param.bin", folder / "net.bin", "--json", status=1)
    assert json.loads(done.stdout)["error"]["code"] == "invalid_model"


def test_a_call_past_the_daemons_limit_gets_its_error(tidlctl, start_daemon, make_model):
    daemon = start_daemon("--max-request", "128K")
    error = tidlctl.json("load", "m", make_model().folder, server=daemon, status=1)["error"]
    assert error["code"] == "too_large"


def test_colour_is_for_terminals_that_want_it(ctl, daemon):
    assert "\033[" in on_terminal("-s", daemon.url, "info")
    assert "\033" not in on_terminal("-s", daemon.url, "info", env={"NO_COLOR": "1"})
    assert "\033" not in ctl("info").stdout


def test_a_full_disk_is_a_failure(daemon):
    with open("/dev/full", "wb") as full:
        words = [program("tidlctl"), "-s", daemon.url, "info"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr


def test_a_configs_files_beside_it_come_before_the_working_directorys(ctl, make_model, tmp_path):
    beside, decoy = make_model(), make_model(seed=2)
    (tmp_path / "net.bin").write_bytes(beside.net)
    (tmp_path / "param.bin").write_bytes(beside.param)
    config = tmp_path / "config.txt"
    config.write_text("netBinFile = net.bin\nparamsBinFile = param.bin\npreProcType = 4\n")
    said = ctl("load", "m", config, cwd=decoy.folder).stdout
    assert all(f"Read {tmp_path}/{name}" in said for name in ("net.bin", "param.bin"))
    assert "version 1 is active" in ctl("load", "m", config, cwd=tmp_path).stdout
