"""Stopping, suspending and reloading routes that serve HTTP."""

import collections
import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from command import get_test_size, wait_until
from http_fixture import REMOVE_HTTP_HEADERS, DroverServer, Upstream, needs_http, read_reply, route, set_body

pytestmark = needs_http
CONTROL = route("platform-http:/control", {"toD": "controlbus:route?routeId=one&action=${header.action}"})


def send_repeatedly(server, target, outcomes, keep_alive, should_continue=lambda: True):
    """Sends requests and records each reply, until the port is closed. Raises if a request gets no reply."""
    while should_continue():
        try:
            connection = server.connect()
        except ConnectionRefusedError:
            return
        with connection:
            while should_continue():
                connection.sendall(f"GET {target} HTTP/1.1\r\nHost: test\r\n\r\n".encode())
                reply = read_reply(connection)
                outcomes.append((reply.status, reply.body))
                if not keep_alive or reply.headers["Connection"] == "close":
                    break


@pytest.mark.parametrize("attempt", range(get_test_size(1, 5)))
@pytest.mark.parametrize("uri", ["platform-http:", "jetty:http://localhost:0"])
def test_shutdown_under_load_drops_no_accepted_request(drover, uri, attempt):
    server = DroverServer(
        drover,
        route(f"{uri}/inline", set_body("done")),
        route(f"{uri}/slow", {"delay": {"simple": "${random(0,20)}"}}, {"log": "handled"}, set_body("slow")),
    )
    outcomes = []
    with ThreadPoolExecutor(16) as clients:
        calls = [
            clients.submit(send_repeatedly, server, target, outcomes, keep_alive)
            for target in ("/inline", "/slow")
            for keep_alive in (True, False)
            for _ in range(4)
        ]
        wait_until(lambda: len(outcomes) > get_test_size(500, 3000))
        server.stop()
    for call in calls:
        call.result()

    counts = collections.Counter(outcomes)
    assert set(counts) == {(200, b"done"), (200, b"slow")}
    assert counts[200, b"slow"] == server.running.count("handled")


def test_shutdown_replies_to_accepted_requests_and_closes_idle_connections(drover):
    large = b"x" * 8_000_000
    with Upstream() as upstream:
        server = DroverServer(
            drover,
            route("platform-http:/blocked?maxInFlight=1", REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}/blocked"}),
            route("platform-http:/echo", {"log": "echoes"}),
        )
        running, queued, idle, uploading, abandoned, reading = (
            server.start_request("/blocked"),
            server.start_request("/blocked"),
            server.start_request("/echo"),
            *(server.connect() for _ in range(3)),
        )
        for connection in (uploading, abandoned):
            connection.sendall(b"POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\na")
        reading.sendall(b"POST /echo HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n" % len(large) + large)
        assert read_reply(idle).status == 204
        server.running.wait_for_line("echoes", 2)
        upstream.wait_for_requests(1)

        server.running.send_signal()
        assert idle.recv(1) == b""
        wait_until(server.is_refusing)
        uploading.sendall(b"b")
        assert read_reply(uploading).body == b"ab"
        upstream.unblock.set()
        for connection in (running, queued):
            reply = read_reply(connection)
            assert (reply.body, reply.headers["Connection"]) == (b"up", "close")
        assert read_reply(reading).body == large
        abandoned.close()
        assert server.running.wait() == 0, server.running.output


def test_forced_shutdown_replies_503_and_forwards_acknowledged_messages(drover):
    with Upstream() as upstream:
        blocked = (REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}/blocked"})
        server = DroverServer(
            drover,
            route("platform-http:/blocked?maxInFlight=1", *blocked),
            route("platform-http:/early", {"wireTap": "direct:later"}),
            route("direct:later", *blocked),
            options=["camel.main.shutdown-timeout=1", "drover.shutdown.abandoned-to=file:abandoned"],
        )
        waiting = [server.start_request("/blocked") for _ in range(2)]
        assert server.get_text("/early", "POST", "acknowledged") == "acknowledged"
        upstream.wait_for_requests(2)
        server.stop(status=3)
        assert [read_reply(connection).status for connection in waiting] == [503, 503]
        assert b"acknowledged" in [path.read_bytes() for path in (drover.directory / "abandoned").iterdir()]
        assert not re.search("task", server.running.output), server.running.output


def test_a_deferred_route_keeps_the_port_open(drover):
    with Upstream() as upstream:
        server = DroverServer(
            drover,
            route("platform-http:/last", set_body("still here"), shutdownRoute="Defer"),
            route("platform-http:/blocked", REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}/blocked"}),
            route("platform-http:/other", set_body("x")),
        )
        waiting = server.start_request("/blocked")
        upstream.wait_for_requests(1)
        server.running.send_signal()
        wait_until(lambda: server.request("/other").status == 503)
        assert server.get_text("/last") == "still here"
        upstream.unblock.set()
        assert read_reply(waiting).body == b"up"
        assert server.running.wait() == 0


def test_stopping_one_route_does_not_affect_another_on_its_port(drover):
    with DroverServer(
        drover,
        CONTROL,
        route("platform-http:/one", set_body("1"), id="one"),
        route("platform-http:/two", set_body("2")),
    ) as server:
        other_client = server.start_request("/two")
        for action, status in [("suspend", 503), ("resume", 200), ("stop", 404), ("start", 200)] * 2:
            server.request(f"/control?action={action}")
            assert server.request("/one").status == status, action
            assert read_reply(other_client).body == b"2"
            other_client.sendall(b"GET /two HTTP/1.1\r\nHost: test\r\n\r\n")
        other_client.close()


def test_a_jetty_port_closes_with_its_last_route(drover):
    with DroverServer(drover, CONTROL, route("jetty:http://localhost:0/one", set_body("1"), id="one")) as server:
        control, server.port = server.ports
        server.request("/control?action=stop", port=control)
        assert server.is_refusing()
        server.request("/control?action=start", port=control)
        server.running.wait_for_line("Listening for", 3)
        assert server.get_text("/one", port=int(re.findall(r"port (\d+)", server.running.output)[-1])) == "1"


@pytest.mark.parametrize("uri", ["platform-http:/x", "jetty:http://localhost:0/x"])
def test_a_reload_refuses_no_request(drover, uri):
    def create_route(number):
        return route(uri, {"delay": {"constant": 1}}, set_body(str(number)), id="changing")

    outcomes, done = [], threading.Event()
    with DroverServer(drover, create_route(0)) as server, ThreadPoolExecutor(4) as clients:
        calls = [
            clients.submit(send_repeatedly, server, "/x", outcomes, keep_alive, lambda: not done.is_set())
            for keep_alive in (True, False) * 2
        ]
        try:
            for number in range(1, get_test_size(5, 30)):
                server.file.write_text(json.dumps([create_route(number)]))
                server.running.send_signal(signal.SIGHUP)
                server.running.wait_for_line("Reloaded", number)
                assert server.get_text("/x") == str(number)
        finally:
            done.set()
    for call in calls:
        call.result()
    assert {status for status, _ in outcomes} == {200}
