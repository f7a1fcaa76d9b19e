"""However the process exits, each input file is either delivered completely or still in the input directory."""

import os
import random
import resource
import signal

from command import DROVER, ROOT, get_test_size

ORDERS = ("run", ROOT / "examples/orders", "-p", "orders.folder=.", "-p", "orders.samples=false")


def list_file_names(directory):
    return {entry.name for entry in os.scandir(directory) if entry.is_file()} if directory.exists() else set()


def build_content(name):
    return name * (1 + int(name) % 7 * 500)


def fill_inbox(drover, count):
    for number in range(count):
        drover.write(f"inbox/{number}", build_content(str(number)))
    return {str(number) for number in range(count)}


def check_outbox(drover, all_names):
    """Checks that every consumed file was delivered intact. Returns the names that are still in inbox/."""
    unconsumed = list_file_names(drover.directory / "inbox")
    assert unconsumed | list_file_names(drover.directory / "inbox/.camel") == all_names
    for kind in ("shipping", "invoices"):
        delivered = {name for name in list_file_names(drover.directory / "outbox" / kind) if not name.startswith(".")}
        assert all_names - unconsumed <= delivered
        for name in delivered:
            header = "" if kind == "shipping" else f"Invoice for {name}, by freight\n"
            assert (drover.directory / "outbox" / kind / name).read_text() == header + build_content(name)
    return unconsumed


def test_sigterm_drains_and_the_next_run_finishes(drover):
    all_names = fill_inbox(drover, get_test_size(2500, 10000))
    rng = random.Random(1)
    for line, line_count in [("Started in", 1), ("Took", rng.randrange(1, 400)), ("Delivered", rng.randrange(1, 99))]:
        # On a busy machine, scanning the inbox can take longer than the example's idle limit.
        running = drover.start(*ORDERS, "-p", "orders.work-time=1", "-p", "camel.main.duration-max-idle-seconds=100")
        running.wait_for_line(line, line_count)
        running.send_signal(rng.choice([signal.SIGTERM, signal.SIGINT]))
        assert running.wait() == 0, running.output[-2000:]
        assert running.count("ERROR") == 0 and running.count("Took") == running.count("Delivered")
        unconsumed = check_outbox(drover, all_names)
        assert unconsumed.isdisjoint(list_file_names(drover.directory / "outbox/shipping"))

    output = drover(*ORDERS, "-p", "orders.work-time=1", "-p", "camel.main.duration-max-idle-seconds=3")
    assert output.count("Delivered") == len(unconsumed) and "ERROR" not in output
    assert check_outbox(drover, all_names) == set()


def test_sigkill_loses_nothing(drover):
    kills = get_test_size(6, 40)
    all_names = fill_inbox(drover, kills * 150)
    rng = random.Random(2)
    for _ in range(kills):
        running = drover.start(*ORDERS, "-p", "orders.work-time=1", "-p", "drover.main.max-in-flight=50")
        running.wait_for_line(rng.choice(["Priced", "Delivered"]), rng.randrange(1, 40))
        running.send_signal(signal.SIGKILL)
        running.wait()
        if len(check_outbox(drover, all_names)) < 40:
            break

    drover(*ORDERS, "-p", "orders.work-time=0")
    assert check_outbox(drover, all_names) == set()


def test_full_disk_keeps_the_source_file(drover):
    drover.write("in/large", "x" * 100_000)
    drover.write("in/small", "y")
    drover.write("out/joined", "before ")
    drover.write(
        "copy.yaml",
        "- from: {uri: 'file:in?initialDelay=0', steps: [{multicast: {steps: ["
        "{to: 'file:out'}, {to: 'file:out?fileName=joined&fileExist=Append'}]}}]}",
    )
    output = drover(
        "run",
        "copy.yaml",
        "--max-messages",
        2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert "file large" in output and "File too large" in output
    assert list_file_names(drover.directory / "in") == {"large"}
    assert list_file_names(drover.directory / "out") == {"small", "joined"}
    assert (drover.directory / "out/joined").read_text() == "before y"


def test_second_signal_forces_shutdown_and_saves_abandoned_messages(drover):
    drover.write(
        "slow.yaml",
        "- from: {uri: 'timer:t?delay=-1&repeatCount=100&includeMetadata=true', steps: ["
        "{setBody: {simple: '${header.CamelTimerCounter}'}}, {to: 'seda:slow'}, {log: queued}]}\n"
        "- from: {uri: 'seda:slow', steps: [{delay: {constant: 1h, asyncDelayed: false}}]}\n",
    )
    running = drover.start("run", "slow.yaml", "-p", "drover.shutdown.abandoned-to=file:kept")
    running.wait_for_line("queued", 100)
    running.send_signal()
    running.wait_for_line("Waiting for 100 work items to finish (route2: 100)")
    running.send_forcing_signal()
    assert running.wait() == 3
    assert sorted(int(kept.read_text()) for kept in (drover.directory / "kept").iterdir()) == list(range(1, 101))
    assert running.count("route2: 0 completed, 0 failed, 100 abandoned") == 1


def test_step_that_ignores_cancellation_cannot_block_exit(drover):
    # Opening a named pipe blocks in the kernel until it has a reader.
    (drover.directory / "out").mkdir()
    os.mkfifo(drover.directory / "out/pipe")
    drover.write(
        "stuck.yaml",
        "- from: {uri: 'timer:t?delay=0&repeatCount=1', steps: [{setBody: {constant: x}}, "
        "{log: writing}, {to: 'file:out?fileName=pipe&fileExist=Append'}]}",
    )
    running = drover.start(
        "run", "stuck.yaml", "-p", "camel.main.shutdown-timeout=1", "-p", "drover.shutdown.await-termination=100"
    )
    running.wait_for_line("writing")
    running.send_signal()
    assert running.wait() == 3
    assert running.count("nodeId=to1") == 1 and running.count("a task that is still running") == 1


def test_written_file_is_synced_before_its_source_moves(drover):
    drover.write("in/a", "a")
    (drover.directory / "out").mkdir()
    drover.write(
        "copy.yaml", "- from: {uri: 'file:in?initialDelay=0&delete=true', steps: [{to: 'file:out?{{query}}'}]}"
    )

    def trace_system_calls(query):
        drover(
            "-f",
            "-qq",
            "-o",
            "calls",
            "-e",
            "trace=fsync,syncfs,linkat,unlink,unlinkat",
            "-e",
            "signal=none",
            DROVER,
            "run",
            "copy.yaml",
            "--max-messages",
            1,
            "-p",
            f"query={query}",
            program="strace",
            env={"ASAN_OPTIONS": "detect_leaks=0", "DROVER_MANAGEMENT_DBUS_ENABLED": "false"},
        )
        lines = (drover.directory / "calls").read_text().splitlines()
        return [
            line.split()[1].split("(")[0].replace("unlinkat", "unlink")
            for line in lines
            if "resumed" not in line and "/tmp/tsan" not in line
        ]

    assert trace_system_calls("") == ["linkat", "fsync", "fsync", "unlink"]
    drover.write("in/b", "b")
    assert trace_system_calls("forceWrites=false") == ["linkat", "unlink"]
    assert list_file_names(drover.directory / "out") == {"a", "b"}


def test_a_check_is_not_delayed(drover):
    route = drover.write("route.yaml", "- from: {uri: 'direct:a', steps: [{log: a}]}")
    assert "valid" in drover(
        "check",
        route,
        "-p",
        "drover.shutdown.strategy=delayed",
        "-p",
        "drover.shutdown.delay=1h",
        "-p",
        "camel.main.shutdown-timeout=7200",
    )
