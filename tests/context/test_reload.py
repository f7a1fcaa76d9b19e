"""Reloading on SIGHUP and with --watch, which must not wake an idle process."""

import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from command import BUILD, TEST_TIMEOUT, get_test_size, wait_until


def build_logging_route(word):
    return f"- route: {{id: a, from: {{uri: 'timer:t?delay=0&repeatCount=1', steps: [log: 'version {word}']}}}}\n"


def start_watching(drover, *arguments):
    running = drover.start("run", "--watch", *arguments)
    running.wait_for_line("version 0")
    return running


def stop_after_reloads(running, reload_count):
    running.wait_for_line("Reloaded", reload_count)
    running.send_signal()
    assert running.wait() == 0, running.output


def test_a_scheme_alias_can_change_its_component(drover):
    route = "- from: {uri: 'second:t?repeatCount=1', steps: [log: 'version %d']}\n"
    options = "drover.component.second.same-as=%s\ncamel.component.second.%s=0\n"
    drover.write("application.properties", options % ("timer", "delay"))
    running = drover.start("run", drover.write("routes.yaml", route % 0))
    running.wait_for_line("version 0")
    drover.write("application.properties", options % ("scheduler", "initial-delay"))
    drover.write("routes.yaml", route % 1)
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("version 1")
    stop_after_reloads(running, 1)


def test_sighup(drover):
    routes = drover.write("routes.yaml", build_logging_route(0))
    running = drover.start("run", routes)
    running.wait_for_line("version 0")
    routes.write_text("- from: {uri: 'timer:t', steps: [lgo: x]}")
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("Not reloaded")
    assert running.count("routes.yaml:1:") == 1 and running.count("Stopped a") == 0
    routes.write_text(build_logging_route(1))
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("version 1")
    stop_after_reloads(running, 1)


def test_systemd_is_notified(drover):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(drover.directory / "notify"))
        systemd.settimeout(TEST_TIMEOUT)
        running = drover.start(
            "run",
            drover.write("routes.yaml", build_logging_route(0)),
            env={"NOTIFY_SOCKET": str(drover.directory / "notify")},
        )
        assert systemd.recv(999).startswith(b"READY=1")
        running.send_signal(signal.SIGHUP)
        assert systemd.recv(999).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert systemd.recv(999) == b"READY=1\nSTATUS=Running"


def write_in_place(path, text):
    path.write_text(text)


def rename_over(path, text):
    path.with_name(".saving").write_text(text)
    path.with_name(".saving").replace(path)


def write_with_backup(path, text):
    path.replace(path.with_name(path.name + "~"))
    path.write_text(text)
    path.with_name(path.name + "~").unlink()


def write_preserving_mtime(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("path_argument", ["routes/a.yaml", "routes", "link.yaml"])
def test_save_methods(drover, path_argument):
    path = drover.write("routes/a.yaml", build_logging_route(0))
    (drover.directory / "link.yaml").symlink_to("routes/a.yaml")
    running = start_watching(drover, path_argument)
    for number, save in enumerate([write_in_place, rename_over, write_with_backup, write_preserving_mtime], 1):
        save(path, build_logging_route(number))
        running.wait_for_line(f"version {number}")
    stop_after_reloads(running, 4)


def test_a_writer_that_pauses(drover):
    path = drover.write("a.yaml", build_logging_route(0))
    running = start_watching(drover, ".")
    path.write_text(build_logging_route(1))
    running.wait_for_line("version 1")
    with open(path, "w") as file:
        file.write(build_logging_route("half"))
        file.flush()
        time.sleep(0.5)
        file.seek(0)
        file.write(build_logging_route("whole"))
    running.wait_for_line("version whole")
    assert running.count("version half") == 0


def test_a_config_map(drover):
    """Like the kubelet: each file is a link through ..data, which is replaced by a link to a new directory."""
    volume = drover.directory / "volume"

    def publish(number):
        drover.write(f"volume/..{number}/a.yaml", build_logging_route("{{word}}"))
        drover.write(f"volume/..{number}/application.properties", f"word={number}")
        (volume / "..data_tmp").symlink_to(f"..{number}")
        (volume / "..data_tmp").replace(volume / "..data")
        shutil.rmtree(volume / f"..{number - 1}", ignore_errors=True)

    publish(0)
    for name in ("a.yaml", "application.properties"):
        (volume / name).symlink_to(f"..data/{name}")
    running = start_watching(drover, "volume")
    for number in (1, 2):
        publish(number)
        running.wait_for_line(f"version {number}")
    stop_after_reloads(running, 2)


def test_a_directory_that_is_replaced(drover):
    drover.write("releases/0/routes/a.yaml", build_logging_route(0))
    drover.write("releases/1/routes/a.yaml", build_logging_route(1))
    (drover.directory / "current").symlink_to("releases/0")
    running = start_watching(drover, "current/routes")
    (drover.directory / "next").symlink_to("releases/1")
    (drover.directory / "next").replace(drover.directory / "current")
    running.wait_for_line("version 1")

    drover.write("fresh/a.yaml", build_logging_route(2))
    (drover.directory / "releases/1/routes").rename(drover.directory / "stale")
    (drover.directory / "fresh").rename(drover.directory / "releases/1/routes")
    running.wait_for_line("version 2")
    drover.write("releases/1/routes/a.yaml", build_logging_route(3))
    running.wait_for_line("version 3")


def test_files_added_and_removed_in_a_busy_directory(drover):
    drover.write("a.yaml", build_logging_route(0))
    drover.write(
        "noise.yaml",
        "- from: {uri: 'timer:n?period=10', steps: [setBody: {constant: x}, "
        "to: 'file:.?fileName=noise.log&fileExist=Append&forceWrites=false']}",
    )
    running = start_watching(drover, ".")
    added = drover.write("b.yaml", "- lgo")
    running.wait_for_line("Not reloaded")
    added.write_text(build_logging_route(1).replace("id: a", "id: b"))
    running.wait_for_line("version 1")
    added.unlink()
    running.wait_for_line("1 removed")
    stop_after_reloads(running, 2)
    assert (running.count("Reloaded"), running.count("Not reloaded"), running.count("version 0")) == (2, 1, 1)


def test_no_file_is_lost_or_repeated(drover):
    def write_routes(version):
        rename_over(
            drover.directory / "routes.yaml",
            json.dumps(
                [
                    {
                        "from": {
                            "uri": f"file:in?delete=true&initialDelay=0&delay={version + 1}",
                            "steps": [{"to": "seda:q"}],
                        }
                    },
                    {
                        "from": {
                            "uri": "seda:q",
                            "steps": [
                                {"threads": {"poolSize": version % 3 + 1}},
                                {"delay": {"constant": 1}},
                                {"log": "received ${body};"},
                            ],
                        }
                    },
                ]
            ),
        )

    rounds = get_test_size(15, 150)
    write_routes(0)
    running = drover.start("run", "routes.yaml")
    running.wait_for_line("Started in")
    for version in range(1, rounds + 1):
        for i in range(20):
            drover.write("staged", f"{version}-{i}").rename(drover.write(f"in/.{i}", "").with_name(f"{version}-{i}"))
        write_routes(version)
        running.send_signal(signal.SIGHUP)
        running.wait_for_line("Reloaded", version)
    running.wait_for_line("received ", 20 * rounds)
    stop_after_reloads(running, rounds)
    bodies = [line.split("received ")[1] for line in running.lines if "received " in line]
    assert len(set(bodies)) == len(bodies) == 20 * rounds


@pytest.mark.skipif(BUILD.name == "tsan", reason="the sanitizer's own thread wakes periodically")
def test_watching_and_metrics_cause_no_wakeups(drover):
    drover.write("routes/a.yaml", build_logging_route(0))
    running = start_watching(drover, "routes", "-p", "drover.management.metrics.port=0")

    def read_context_switches():
        return [
            line
            for status in sorted(Path(f"/proc/{running.process.pid}/task").glob("*/status"))
            for line in status.read_text().splitlines()
            if "ctxt_switches" in line
        ]

    def is_idle():
        before = read_context_switches()
        time.sleep(get_test_size(1.5, 6))
        return read_context_switches() == before

    wait_until(is_idle)


def test_a_file_in_a_pending_aggregate_is_not_consumed_again(drover):
    def write_routes(word):
        return drover.write(
            "routes.yaml",
            f"""
            - route: {{id: files, from: {{uri: 'file:in?initialDelay=0&delay=5&sortBy=file:name',
                                        steps: [log: '{word} ${{body}}', to: 'direct:pairs']}}}}
            - route: {{id: pairs, from: {{uri: 'direct:pairs', steps: [aggregate: {{
                correlationExpression: {{constant: k}}, aggregationStrategy: StringAggregationStrategy,
                completionSize: 2, steps: [log: 'pair ${{body}}']}}]}}}}""",
        )

    drover.write("in/1", "a")
    running = drover.start("run", write_routes("old"))
    running.wait_for_line("old a")
    write_routes("new")
    drover("ctl", running.process.pid, "reload")
    drover.write("staged", "b").rename(drover.directory / "in/2")
    running.wait_for_line("- pair ")
    assert running.count("pair ab") == 1 and running.count("new a") == 0
    stop_after_reloads(running, 1)
