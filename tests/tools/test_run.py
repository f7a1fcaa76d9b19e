"""drover run and drover inspect: option sources, file encodings, logging and systemd notification."""

import json
import os
import socket

import pytest

from command import ROOT, wait_until

ONCE = '- from:\n    uri: timer:t?delay=0&repeatCount=1\n    steps:\n      - log: "{{word}} é"\n'


def test_option_source_precedence(drover):
    drover.write("app/once.yaml", ONCE)
    drover.write("app/application.yaml", "word: yaml\n")
    run = ("run", "app/once.yaml", "--max-messages", 1)
    assert "route1 - yaml é" in drover(*run)
    drover.write("app/application.properties", "word=properties")
    assert "route1 - properties é" in drover(*run)
    assert "route1 - environment é" in drover(*run, env={"WORD": "environment"})
    assert "route1 - argument é" in drover(*run, "-p", "word=argument", env={"WORD": "environment", "LC_ALL": "C"})


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + ONCE.encode(),
        ONCE.replace("\n", "\r\n").encode(),
        ONCE.encode("utf-16"),
        ONCE.replace("log", "Log").replace("repeatCount=1", "repeat-count='1'").encode(),
    ],
    ids=["bom", "crlf", "utf-16", "spelling"],
)
def test_file_encodings_and_spellings(drover, content):
    drover.write("once.YML", content)
    assert "route1 - same é" in drover("run", ".", "--max-messages", 1, "-p", "word=same")


def test_json_log(drover):
    drover.write("once.yaml", ONCE)
    output = drover("run", ".", "--max-messages", 1, "--log-format", "json", "-p", 'word="a"\n\x1b')
    lines = [json.loads(line) for line in output.splitlines()]
    assert all(list(line) == ["time", "level", "logger", "thread", "message"] for line in lines)
    [route_line] = [line for line in lines if line["logger"] == "route1"]
    assert (route_line["level"], route_line["message"]) == ("INFO", '"a"\n\x1b é')
    assert route_line["thread"].startswith("Camel (camel-1) thread #") and route_line["thread"].endswith(" - timer://t")


def test_jvm_option_is_logged_at_debug(drover):
    drover.write("once.yaml", ONCE)
    run = ("run", ".", "--max-messages", 1, "-p", "word=x", "-p", "camel.main.jmxEnabled=false")
    assert "jmxEnabled" not in drover(*run)
    assert drover(*run, "-p", "drover.main.log-level=debug").count("jmxEnabled has no effect") == 1


def test_failed_start_exits_1(drover):
    drover.write("a.yaml", "- from: {uri: 'file:a.yaml/in', steps: [{log: x}]}")
    assert "route1 did not start: cannot create the directory a.yaml/in" in drover("run", "a.yaml", status=1)


def test_only_needed_plugins_are_loaded(drover):
    drover.write("once.yaml", ONCE)
    running = drover.start("run", ".", "-p", "word=x", "-p", "drover.threadpool.factory=fixed")
    running.wait_for_line("route1 - x")
    with open(f"/proc/{running.process.pid}/maps") as maps:
        plugins = {line.split("/")[-1].strip() for line in maps if "/drover-" in line and line.endswith(".so\n")}
    assert plugins == {
        "drover-format-yaml.so",
        "drover-component-timer.so",
        "drover-pool-fixed.so",
        "drover-management-dbus.so",
    }


def test_closed_output_is_not_reused_for_a_file(drover):
    drover.write("a.yaml", "- from: {uri: 'timer:t?delay=0', steps: [{setBody: {constant: x}}, {to: 'file:out'}]}")
    running = drover.start("run", "a.yaml", preexec_fn=lambda: os.close(1))
    wait_until((drover.directory / "out").exists)
    assert os.readlink(f"/proc/{running.process.pid}/fd/1") == "/dev/null"
    running.send_signal()
    assert running.wait() == 0


def test_systemd_is_notified(drover):
    drover.write("once.yaml", ONCE)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(str(drover.directory / "notify"))
        supervisor.settimeout(60)
        running = drover.start("run", ".", "-p", "word=x", env={"NOTIFY_SOCKET": str(drover.directory / "notify")})
        assert supervisor.recv(999).startswith(b"READY=1")
        running.send_signal()
        assert supervisor.recv(999) == b"STOPPING=1"
        key, microseconds = supervisor.recv(999).split()[0].split(b"=")
        assert key == b"EXTEND_TIMEOUT_USEC" and 45e6 < int(microseconds) <= 58e6
        assert running.wait() == 0


def test_inspect(drover):
    assert {"platform", "fixed", "seda", "threads", "delayed"} <= {
        line.split()[1] for line in drover("inspect").splitlines()
    }
    assert "period (duration; 1s)" in drover("inspect", "timer")
    assert "drover.threadpool.max-queue-size (number; 1000)" in drover("inspect", "threadpool")


def test_reference_is_current(drover):
    assert drover("inspect", "--markdown") == (ROOT / "docs/reference.md").read_text(), (
        "run: build/tools/drover inspect --markdown > docs/reference.md"
    )
