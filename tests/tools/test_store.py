"""The store as a user of the drover command sees it: its directory, its failures, and drover store."""

import json
import re
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from command import get_logged_messages, stop_process, wait_until
from faults import ReadinessProbe
from instances import SPECIAL_NAME, SPECIAL_NAME_ESCAPED

# The route `source` queues three messages for `sink`, which can be disabled, or reject or delay them.
ROUTES = """
- route:
    id: source
    autoStartup: "{{produce:false}}"
    from:
      uri: timer:t?delay=0&period=1&repeatCount=3&includeMetadata=true
      steps:
        - setBody: {simple: "order ${exchangeProperty.CamelTimerCounter}"}
        - setHeader: {name: note, constant: "{{note:none}}"}
        - to: seda:work
        - log: "queued ${body}"
- route:
    id: sink
    autoStartup: "{{consume:true}}"
    from:
      uri: seda:work
      steps:
        - validate: {simple: "${body} != '{{reject:none}}'"}
        - log: "received ${body}"
        - delay: {constant: "{{delay:0}}"}
"""
OTHER_ROUTES = "- from: {uri: 'direct:other', steps: [{log: other}]}"
ORDERS = ["order 1", "order 2", "order 3"]


def start_routes(drover, *arguments, **options):
    running = drover.start("run", *arguments, **options)
    running.wait_for_line("Started in")
    return running


def store_orders(drover, *arguments, **options):
    """Stops an instance while three messages are queued, and returns its output."""
    running = start_routes(drover, *arguments, "-p", "produce=true", "-p", "consume=false", **options)
    running.wait_for_line("queued order", 3)
    running.send_signal()
    running.wait()
    return running.output


def assert_restores_orders(drover, *arguments, **options):
    running = start_routes(drover, *arguments, **options)
    running.wait_for_line("received order", 3)
    stop_process(running)
    assert get_logged_messages(running, "received") == ORDERS


def list_messages(drover, *arguments):
    return json.loads(drover("store", "list", "--json", *arguments))


@pytest.fixture(autouse=True)
def route_file(drover):
    return drover.write("routes/shop.yaml", ROUTES)


def test_unused_store_costs_nothing(drover, state_home):
    running = start_routes(drover, "routes", "-p", "produce=true")
    running.wait_for_line("received order", 3)
    assert json.loads(drover("ps", "--json"))[0]["stored"] == 0
    assert "sqlite" not in Path(f"/proc/{running.process.pid}/maps").read_text()
    stop_process(running)
    drover("check", "routes")
    drover("graph", "routes")
    assert list_messages(drover, "routes") == list_messages(drover) == []
    assert list(state_home.iterdir()) == []


def test_disabled_store_writes_nothing(drover, state_home):
    store_orders(drover, "routes", env={"DROVER_STORE_ENABLED": "false"})
    assert list(state_home.iterdir()) == []


def test_only_the_user_can_read_the_store(drover, state_home):
    store_orders(drover, "routes", umask=0)
    assert {path.stat().st_mode & 0o777 for path in state_home.rglob("*")} == {0o700, 0o600}


@pytest.mark.parametrize("change", ["absolute", "link", "added", "renamed"])
def test_same_routes_restore_under_another_name(drover, route_file, change):
    store_orders(drover, "routes")
    arguments = {"absolute": [route_file], "link": ["link/shop.yaml"], "added": ["more/a.yaml", "routes"]}
    (drover.directory / "link").symlink_to("routes")
    drover.write("more/a.yaml", OTHER_ROUTES)
    if change == "renamed":
        route_file.rename(route_file.with_name("store.yaml"))
    assert_restores_orders(drover, *arguments.get(change, ["routes"]))
    assert list_messages(drover) == []


def test_link_to_a_new_release_restores(drover):
    drover.write("release-2/shop.yaml", ROUTES)
    link = drover.directory / "current"
    link.symlink_to("routes")
    store_orders(drover, "current")
    link.unlink()
    link.symlink_to("release-2")
    assert_restores_orders(drover, "current")


def test_other_routes_in_one_directory_warn_and_can_adopt(drover):
    environment = {"STATE_DIRECTORY": f"{drover.directory}/state:/unused"}
    drover.write("copy/shop.yaml", ROUTES)
    store_orders(drover, "routes", env=environment)
    running = start_routes(drover, "copy", env=environment)
    stop_process(running)
    assert "3 stored messages will not be restored" in running.output
    assert [message["state"] for message in list_messages(drover, "state")] == ["restorable"] * 3

    assert "ignoring 3 " in drover("store", "remove", "--all", "copy", env=environment)
    drover("store", "replay", "--all", "--include-other-files", "copy", env=environment)
    assert_restores_orders(drover, "copy", "-p", "drover.main.state-directory=state")


def test_second_default_directory_is_reported(drover):
    drover.write("more/shop.yaml", ROUTES.replace("id: ", "id: more-").replace("seda:work", "seda:more"))
    store_orders(drover, "routes")
    store_orders(drover, "more")
    assert "both match" in drover("store", "show", "1", status=2)
    running = start_routes(drover, "routes", "more")
    stop_process(running)
    assert "3 stored messages will not be restored" in running.output


def test_moved_route_files_are_reported(drover, state_home):
    store_orders(drover, "routes")
    [directory] = (state_home / "drover").iterdir()
    drover.write("other/other.yaml", OTHER_ROUTES)
    (drover.directory / "routes").rename(drover.directory / "moved")
    unrelated, moved = start_routes(drover, "other"), start_routes(drover, "moved")
    assert "sqlite" not in Path(f"/proc/{unrelated.process.pid}/maps").read_text()
    stop_process(unrelated)
    stop_process(moved)
    assert "stored" not in unrelated.output
    assert "3 stored messages will not be restored" in moved.output
    assert "routes/shop.yaml has been moved" in moved.output and str(directory) in moved.output

    arguments = ["moved", "-p", f"drover.main.state-directory={directory}"]
    drover("store", "replay", "--all", "--include-other-files", *arguments)
    assert_restores_orders(drover, *arguments)
    assert "stored" not in start_routes(drover, "moved").output


def test_report_counts_stored_messages_of_a_queue_with_no_consumer(drover):
    assert "3 abandoned (all stored)" in store_orders(drover, "routes")


def test_metrics_count_stored_messages_by_state(drover):
    store_orders(drover, "routes")
    probe = ReadinessProbe()
    running = start_routes(drover, "routes", "-p", "reject=order 1", "-p", "delay=24h", *probe.options)
    running.wait_for_line("Stored the failed exchange")
    _, page = probe.get_response("/metrics")
    counts = dict(re.findall(r'^drover_stored_messages\{state="(\w+)"\} (\d+)$', page, re.M))
    assert counts == {"restorable": "0", "claimed": "2", "kept": "1"}


def test_claims_last_until_their_process_is_killed(drover):
    store_orders(drover, "routes")
    first = start_routes(drover, "routes", "-p", "delay=24h")
    first.wait_for_line("received order 1")
    second = start_routes(drover, "routes")
    stop_process(second)
    assert get_logged_messages(second, "received") == []
    assert "a running instance has claimed it" in drover("store", "remove", "1", status=1)

    first.send_signal(signal.SIGKILL)
    first.wait()
    assert_restores_orders(drover, "routes")


def test_failed_message_is_kept_and_replayed_in_a_running_instance(drover):
    store_orders(drover, "routes")
    running = start_routes(drover, "routes", "-p", "reject=order 2")
    running.wait_for_line("received order 3")
    stop_process(running)
    [message] = list_messages(drover, "routes")
    assert (message["kind"], message["state"], message["route"]) == ("failed", "kept", "sink")

    running = start_routes(drover, "routes")
    assert json.loads(drover("ps", "--json"))[0]["stored"] == 1
    assert "by a running instance" in drover("store", "replay", message["id"])
    running.wait_for_line("received order 2")
    wait_until(lambda: list_messages(drover) == [])
    stop_process(running)
    assert get_logged_messages(running, "received") == ["order 2"]


def test_show_and_remove(drover):
    store_orders(drover, "routes", "-p", f"note={SPECIAL_NAME}")
    message = json.loads(drover("store", "show", "2", "--json", "routes"))
    assert message["body"] == {"type": "text", "value": "order 2"}
    assert message["headers"]["note"] == {"type": "text", "value": SPECIAL_NAME}
    assert message["properties"]["CamelTimerCounter"] == {"type": "integer", "value": 2}
    assert f"Header note (text): {SPECIAL_NAME_ESCAPED}\n" in drover("store", "show", "2")
    assert drover("store", "show", "2", "--body") == "order 2"

    assert "no stored message has the id 9" in drover("store", "remove", "1", "9", status=2)
    assert "or --all" in drover("store", "remove", "routes", status=2)
    assert drover("store", "remove", "--all", "--route", "other") == "Removed 0 messages\n"
    assert drover("store", "remove", "2", "routes") == "Removed 1 message\n"
    assert [line.split()[0] for line in drover("store", "list").splitlines()] == ["ID", "1", "3"]


def test_newer_store_fails_the_start_and_is_unchanged(drover, state_home):
    store_orders(drover, "routes")
    [database] = state_home.rglob("store.sqlite")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 2")
    content = database.read_bytes()
    assert f"{database} is too new" in drover("run", "routes", status=1)
    assert f"{database} is too new" in drover("store", "list", status=1)
    assert database.read_bytes() == content


def test_full_store_names_its_limit(drover):
    assert "limit of 1000 bytes" in store_orders(drover, "routes", "-p", "drover.store.max-size=1000")


def test_unusable_directory_is_reported_at_the_start(drover, route_file):
    output = store_orders(drover, "routes", "-p", f"drover.main.state-directory={route_file}/state")
    assert f"{route_file}/state is not writable" in output.partition("Started in")[0]
