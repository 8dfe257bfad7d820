"""Options, the config file, the service manager, and stopping."""

import os
import signal
import socket
import time

import pytest
from harness import run, wait_until
from rpc import WAIT_SECONDS, raw


def test_help_and_version_need_nothing():
    text = run("tidld", "--help").stdout
    options = "listen store backend cores isa tokens root config pace max-memory"
    assert [option for option in options.split() if f"--{option}" not in text] == []
    assert run("tidld", "--version").stdout.startswith("tidld 0.")


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["--lisen", "x"], 2, "--listen"),
        (["model.bin"], 2, "tidlctl load"),
        (["--listen", "udp://127.0.0.1:1"], 2, "tcp:// or ipc://"),
        (["--listen", "tcp://127.0.0.1:65536"], 2, "port"),
        (["--listen", "ipc:///" + "x" * 107], 2, "107"),
        (["--cores", "gpu=1"], 2, "gpu"),
        (["--backend", "cuda"], 2, "sim"),
        (["--ipc-mode", "rw"], 2, "octal"),
        (["--max-queue", "0"], 2, "--max-queue"),
        (["--config", "missing.conf"], 2, "missing.conf"),
        (["--tokens", "missing.txt"], 1, "missing.txt"),
        (["--store", "/dev/null/store"], 1, "/dev/null"),
    ],
)
def test_a_bad_option_is_explained(words, status, expected):
    assert expected in run("tidld", "--listen", "127.0.0.1:0", *words, status=status).stderr


@pytest.mark.parametrize("name", ["store", "tokens", "listen", "http", "ipc-mode", "cores"])
def test_an_empty_value_is_refused_with_its_line(name, tmp_path):
    (tmp_path / "conf").write_text(f"listen = 127.0.0.1:0\n\n{name} =  # to be decided\n")
    refusal = run("tidld", "--config", tmp_path / "conf", status=2).stderr
    assert f"conf:3: {name}: it is empty" in refusal


@pytest.mark.parametrize(
    ("name", "value", "way_out"),
    [
        ("listen", "udp://127.0.0.1:1", "tcp:// or ipc://"),
        pytest.param("http", "localhost", "HOST:PORT", marks=pytest.mark.http),
        ("ipc-mode", "rw", "660"),
        ("cores", "gpu=1", "eve"),
        ("isa", "sse", "avx2"),
        ("isa", "", "avx2"),
        ("shared-region", "80M", "ADDRESS:SIZE"),
        ("ti-history", "20", "fresh"),
        ("max-queue", "many", "number"),
    ],
)
def test_a_malformed_value_is_refused_with_its_line(name, value, way_out, tmp_path):
    (tmp_path / "conf").write_text(f"listen = 127.0.0.1:0\n{name} = {value}\n")
    refusal = run("tidld", "--config", tmp_path / "conf", status=2).stderr
    assert way_out in refusal.partition(f"conf:2: {name}: ")[2], refusal


def test_a_port_in_use_is_explained(daemon):
    refused = run("tidld", "--listen", daemon.url, status=1).stderr
    assert f"{daemon.url}: the port is in use" in refused


def test_the_command_line_overrides_the_config_file(start_daemon, tmp_path, socket_folder, ipc_url):
    config = tmp_path / "tidld.conf"
    lines = ["# test", f"listen = ipc://{socket_folder}/s", "cores = dsp=1,cpu=2", "max-queue = 5"]
    config.write_text("\r\n".join([*lines, "max-trace = 1M"]), encoding="utf-8-sig")
    daemon = start_daemon("--max-queue", 6, "--config", config)
    info = daemon.connect().call("info")
    assert [core["kind"] for core in info["cores"]] == ["dsp", "cpu", "cpu"]
    assert (info["limits"]["max_queue"], info["limits"]["max_trace_bytes"]) == (6, 1 << 20)
    assert [url[:3] for url in daemon.urls] == ["tcp"]
    assert start_daemon("--config", config, listen=False).urls == [ipc_url]


def test_a_config_drops_nothing_after_a_quoted_value(start_daemon, tmp_path):
    config = tmp_path / "tidld.conf"
    config.write_text('cores = "dsp=1"  # one is enough')
    assert len(start_daemon("--config", config).connect().call("info")["cores"]) == 1
    config.write_text('listen = tcp://127.0.0.1:0\ncores = "dsp=1", "cpu=2"')
    assert "conf:2: cores: text follows" in run("tidld", "--config", config, status=2).stderr


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_hears_of_each_stage(start_daemon, socket_folder, abstract):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(WAIT_SECONDS)
        manager.bind("\0" * abstract + f"{socket_folder}/notify")
        name = "@" * abstract + f"{socket_folder}/notify"
        daemon = start_daemon(env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "400000"})
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        daemon.process.terminate()
        while (message := manager.recv(99)) != b"STOPPING=1":
            assert message == b"WATCHDOG=1"


@pytest.mark.heavy
def test_the_watchdog_is_not_notified_while_a_core_is_stuck(start_daemon, make_model):
    daemon = start_daemon("--pace", env={"WATCHDOG_USEC": "2000"})
    daemon.connect().load("m", make_model("segmenter", side=384))
    daemon.connect().infer("m", make_model("segmenter", side=384).frame)
    daemon.wait_for_log("the watchdog is not fed")


@pytest.mark.concurrent
def test_a_stuck_loader_is_reported_and_frames_go_on(start_daemon, make_model, socket_folder):
    def hear(wanted):
        wait_until(lambda: manager.recv(99) == wanted, wanted)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        env = {"NOTIFY_SOCKET": f"{socket_folder}/notify", "WATCHDOG_USEC": "200000"}
        daemon = start_daemon("--store", socket_folder / "store", "--max-standby", 0, env=env)
        admin, models = daemon.connect(), [make_model(seed=n, side=16) for n in (1, 2)]
        for model in models:
            admin.load("m", model)
        admin.call("model.activate", name="m", version=2)
        wait_until(lambda: daemon.log.count("has not ended") == daemon.log.count("moving again"))
        manager.settimeout(WAIT_SECONDS)
        manager.bind(env["NOTIFY_SOCKET"])

        slow = socket_folder / "store/models/m/1/net.bin"
        slow.unlink()
        os.mkfifo(slow)
        admin.send("model.activate", name="m", version=1)
        with open(slow, "wb") as disk:
            hear(b"STATUS=Serving frames, but changes to models are stuck")
            hear(b"WATCHDOG=1")
            assert daemon.connect().infer("m", models[0].frame)["version"] == 2
            daemon.wait_for_log("check the store's disk")
            disk.write(models[0].net)
        hear(b"STATUS=")
        assert admin.receive()[2]["active"] == 1


def test_an_inherited_socket_is_served_and_kept(start_daemon, socket_folder, ipc_url):
    with socket.socket(socket.AF_UNIX) as inherited:
        inherited.bind(f"{socket_folder}/s")
        inherited.listen()
        os.set_inheritable(inherited.fileno(), True)
        script = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{inherited.fileno()}'
        daemon = start_daemon(
            listen=False, wrapper=["bash", "-c", script, "-"], pass_fds=[inherited.fileno()]
        )
    assert daemon.urls == [ipc_url]
    assert daemon.connect().call("ping") == {}
    daemon.stop()
    assert (socket_folder / "s").exists()


def test_further_signals_do_not_spoil_a_clean_stop(daemon):
    while daemon.process.poll() is None:
        for number in (signal.SIGTERM, signal.SIGINT):
            daemon.process.send_signal(number)
        time.sleep(0.0001)
    assert daemon.process.returncode == 0


def stop_under_load(daemon, model, sp):
    """The error of each of 40 frames that were accepted before SIGTERM."""
    client, idle = daemon.connect(sp=sp), daemon.connect()
    idle.load("m", model)
    for _ in range(40):
        client.send("infer", model="m", input=raw(model.frame), trace=True)
    marker, answers = client.send("ping"), {}

    def receive():
        number, error, _ = client.receive()
        answers[number] = error and error["code"]
        assert not error or error["message"].startswith("the daemon is stopping"), error

    while marker not in answers:
        receive()
    daemon.process.send_signal(signal.SIGTERM)
    while len(answers) < 41:
        receive()
    assert daemon.process.wait(WAIT_SECONDS) == 0  # with both clients still connected
    return [code for number, code in answers.items() if number != marker]


@pytest.mark.concurrent
def test_sigterm_answers_every_accepted_frame(start_daemon, make_model, sp):
    daemon = start_daemon("--pace", "--cores", "eve=1,dsp=1", "--drain-seconds", WAIT_SECONDS)
    assert stop_under_load(daemon, make_model(side=64), sp) == [None] * 40


@pytest.mark.concurrent
def test_frames_that_wait_too_long_at_a_stop_get_an_error(start_daemon, make_model):
    daemon = start_daemon("--pace", "--cores", "eve=1,dsp=1", "--drain-seconds", 0)
    codes = stop_under_load(daemon, make_model(side=256), False)  # seconds of work
    assert set(codes) - {None} == {"unavailable"}


def test_the_pid_file_is_written_once_the_daemon_is_ready(start_daemon, tmp_path):
    file = tmp_path / "pid"
    daemon = start_daemon("--pid-file", file)
    assert file.read_text() == f"{daemon.process.pid}\n"
    flags = ("--listen", "tcp://127.0.0.1:0", "--pid-file", tmp_path / "missing/pid")
    assert "--pid-file" in run("tidld", *flags, status=1).stderr


def test_ready_is_sent_again_if_systemds_queue_was_full(start_daemon, socket_folder):
    path = str(socket_folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        with pytest.raises(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
                    other.sendto(b"STATUS=", socket.MSG_DONTWAIT, path)
        start_daemon(env={"NOTIFY_SOCKET": path}).connect().call("ping")
        systemd.settimeout(WAIT_SECONDS)
        while systemd.recv(100) != b"READY=1":
            pass
