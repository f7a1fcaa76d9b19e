"""The netty component, against plain sockets on loopback."""

import contextlib
import json
import random
import signal
import socket
import socketserver
import threading

import pytest

from command import TEST_TIMEOUT, get_logged_messages, get_test_size, stop_process, wait_until
from jvm import LOOPBACK, free_ports

ECHO = '[setBody: {simple: "<${body}>"}]'
SLOW_ECHO = '[log: "got ${body}", delay: {constant: %d}, setBody: {simple: "<${body}>"}]'


class Service:
    """A Drover process with one route that listens on `port`."""

    def __init__(self, drover, steps=ECHO, options="", arguments=(), more_routes=""):
        (self.port,) = free_ports(1)
        self.uri = f"netty:tcp://{LOOPBACK}:{self.port}?textline=true"
        route = f'- route: {{id: serve, from: {{uri: "{self.uri}{options}", steps: {steps}}}}}\n{more_routes}'
        self.running = drover.start("run", drover.write(f"serve{self.port}.yaml", route), *arguments)
        self.running.wait_for_line("Started in")

    def connect(self, first=b""):
        connection = socket.create_connection((LOOPBACK, self.port), TEST_TIMEOUT)
        connection.sendall(first)
        return connection

    def request(self, request):
        """Sends `request`, and returns all that is received until the connection is closed."""
        with self.connect(request) as connection:
            connection.shutdown(socket.SHUT_WR)
            return read_all(connection)

    def is_refusing(self):
        try:
            self.connect().close()
        except ConnectionRefusedError, ConnectionResetError:
            return True
        return False


def read_all(connection):
    return connection.makefile("rb").read()


def read_line(connection):
    return connection.makefile("rb", buffering=0).readline()


@pytest.mark.parametrize(
    "options, sent, replies",
    [
        ("", b"a\r\nb\n\nunfinished", b"<a>\n<b>\n<>\n"),
        ("&delimiter=NULL", b"a\r\n\0b\0", b"<a\r\n>\0<b>\0"),
        ("&autoAppendDelimiter=false", b"a\nb\n", b"<a><b>"),
        ("&disconnect=true", b"a\nb\n", b"<a>\n"),
        ("&sync=false", b"a\nb\n", b""),
        ("&decoderMaxLineLength=3", b"abc\r\nabcd\nx\n", b"<abc>\n"),
        ("&encoding=US-ASCII", b"\xe9\na\n", b"Internal error\n<a>\n"),
    ],
)
def test_reads_lines_and_replies(drover, options, sent, replies):
    service = Service(drover, options=options)
    assert service.request(sent) == replies
    stop_process(service.running)


def test_stores_a_failed_line_that_gets_no_reply(drover):
    service = Service(drover, """[validate: {simple: "${body} != 'bad'"}, log: "got ${body}"]""", "&sync=false")
    assert service.request(b"first\nbad\nlast\n") == b""
    service.running.wait_for_line("got last")
    stop_process(service.running)
    [message] = json.loads(drover("store", "list", "--json"))
    assert (message["kind"], message["route"]) == ("failed", "serve")
    assert drover("store", "show", message["id"], "--body") == "bad"


def test_sets_address_headers_and_decodes(drover):
    service = Service(
        drover,
        '[log: "got ${body} ${header.CamelNettyRemoteAddress} ${header.CamelNettyLocalAddress}"]',
        "&encoding=ISO-8859-1",
    )
    with service.connect(b"caf\xe9\n") as connection:
        assert read_line(connection) == b"caf\xe9\n"
        client = connection.getsockname()[1]
    stop_process(service.running)
    assert get_logged_messages(service.running, "got") == [f"café /{LOOPBACK}:{client} /{LOOPBACK}:{service.port}"]


def test_route_controls_error_replies_and_closing(drover):
    service = Service(
        drover,
        """[
      filter: {simple: "${body} == 'fail'", steps: [throwException: {exceptionType: java.lang.Error, message: inner}]},
      filter: {simple: "${body} == 'bye'",
               steps: [setHeader: {name: CamelNettyCloseChannelWhenComplete, constant: true}]},
      filter: {simple: "${body} == 'none'", steps: [setBody: {simple: "${null}"}]}]""",
    )
    assert service.request(b"fail\na\n") == b"Internal error\na\n"
    for sent, replies in (b"a\nbye\nb\n", b"a\nbye\n"), (b"a\nnone\nb\n", b"a\n"):
        with service.connect(sent) as connection:
            assert read_all(connection) == replies
    stop_process(service.running)
    assert "inner" in service.running.output


@pytest.mark.parametrize("steps", [ECHO, '[threads: {poolSize: 4}, setBody: {simple: "<${body}>"}]'])
def test_keeps_order_however_the_stream_is_segmented(drover, steps):
    service = Service(drover, steps, "&decoderMaxLineLength=100000")

    def exchange_lines(seed, results):
        generator = random.Random(seed)
        lines = [
            b"%d" % number + b"x" * generator.choice([0, 1, 10, 300] * 50 + [90000])
            for number in range(get_test_size(1000, 20000))
        ]
        stream = memoryview(b"".join(line + generator.choice([b"\n", b"\r\n"]) for line in lines))
        with service.connect() as connection:
            reader = threading.Thread(
                target=lambda: results.append(read_all(connection) == b"".join(b"<%s>\n" % line for line in lines))
            )
            reader.start()
            while stream:
                stream = stream[connection.send(stream[: generator.choice([1, 2, 50, 5000, 200000])]) :]
            connection.shutdown(socket.SHUT_WR)
            reader.join()

    results = []
    clients = [threading.Thread(target=exchange_lines, args=(seed, results)) for seed in range(4)]
    [client.start() for client in clients]
    [client.join() for client in clients]
    assert results == [True] * 4
    stop_process(service.running)


@pytest.mark.parametrize("options", ["", "&sync=false"])
def test_a_forced_shutdown_abandons_each_unrouted_line(drover, options):
    # The lines exceed the consumer's buffer, so some are still in the kernel's.
    lines = [f"{number:0500}" for number in range(170)]
    arguments = ["-p", "drover.shutdown.abandoned-to=file:.?fileName=abandoned&fileExist=Append&appendChars=,"]
    service = Service(drover, SLOW_ECHO % 600_000, options, arguments)
    with service.connect("".join(f"{line}\n" for line in lines).encode() + b"incomplete"):
        service.running.wait_for_line("got")
        service.running.send_signal()
        service.running.send_forcing_signal()
        assert service.running.wait() == 3
    assert f"0 completed, 0 failed, {len(lines)} abandoned" in service.running.output
    assert sorted((drover.directory / "abandoned").read_text().split(",")[:-1]) == lines


def test_waiting_clients_hold_no_thread(drover):
    service = Service(drover, SLOW_ECHO % 600_000, "&maximumPoolSize=1", ["-p", "camel.main.shutdown-timeout=1"])
    clients = [service.connect(b"a\n") for _ in range(200)]
    service.running.wait_for_line("got", 200)
    service.running.send_signal()
    wait_until(service.is_refusing)
    stop_process(service.running, 3)
    assert [read_all(client) for client in clients] == [b""] * 200
    assert "serve: 0 completed, 0 failed, 200 abandoned" in service.running.output


def test_routes_the_lines_of_a_disconnected_client(drover):
    service = Service(drover, SLOW_ECHO % 1)
    service.connect(b"".join(b"%d\n" % number for number in range(50))).close()
    service.running.wait_for_line("got", 50)
    stop_process(service.running)


def test_rejects_an_overlong_line_before_its_end(drover):
    service = Service(drover)
    with service.connect(b"x" * 1025) as connection:
        assert read_all(connection) == b""
    assert service.request(b"x" * 1024 + b"\n") == b"<" + b"x" * 1024 + b">\n"
    stop_process(service.running)
    assert "longer than decoderMaxLineLength (1024)" in service.running.output


def test_closes_after_line_and_idle_timeouts(drover):
    slow = Service(drover, options="&lineTimeout=50&idleTimeout=0")
    idle = Service(drover, options="&lineTimeout=0&idleTimeout=200")
    with slow.connect() as no_input, slow.connect(b"a\nb") as unfinished, idle.connect(b"a\n") as silent:
        assert read_all(unfinished) == read_all(silent) == b"<a>\n"
        no_input.sendall(b"c\n")
        assert read_line(no_input) == b"<c>\n"
    slow.running.wait_for_line("has not finished its line within 50 ms (lineTimeout)")


def test_disconnects_a_client_that_does_not_read(drover):
    service = Service(drover, options="&lineTimeout=100")
    with service.connect() as connection, pytest.raises(ConnectionError):
        while True:
            connection.sendall((b"x" * 1000 + b"\n") * 100)
    stop_process(service.running)
    assert "has not read its replies within 100 ms (lineTimeout)" in service.running.output


def test_limits_its_connections(drover):
    service = Service(drover, options="&maxConnections=2")
    first, second = service.connect(b"a\n"), service.connect(b"b\n")
    assert read_line(first) + read_line(second) == b"<a>\n<b>\n"
    assert read_all(service.connect()) == b""
    first.shutdown(socket.SHUT_WR)
    assert read_all(first) == b"" and service.request(b"c\n") == b"<c>\n"


def test_shutdown_refuses_connections_replies_and_closes(drover):
    service = Service(
        drover,
        '[log: "got ${body}", filter: {simple: "${body} == \'wait\'", steps: [pollEnrich: '
        '{constant: "file:latch?delay=5&initialDelay=0"}]}]',
    )
    idle, busy = service.connect(b"a\n"), service.connect(b"wait\nb\n")
    assert read_line(idle) == b"a\n"
    service.running.wait_for_line("got wait")
    service.running.send_signal()
    assert read_all(idle) == b""
    wait_until(service.is_refusing)
    drover.write("open", "through").rename(drover.write("latch/.keep", "").with_name("open"))
    assert read_all(busy) == b"through\nb\n"
    assert service.running.wait() == 0, service.running.output


def test_reload_replies_to_all_and_keeps_the_port(drover):
    service = Service(
        drover,
        '[log: "got ${body}", filter: {simple: "${body} == \'wait\'", steps: [pollEnrich: '
        '{constant: "file:latch?delay=5&initialDelay=0"}]}, setBody: {simple: "old ${body}"}]',
    )
    routes = drover.directory / f"serve{service.port}.yaml"
    idle, busy = service.connect(b"a\n"), service.connect(b"wait\nb\n")
    assert read_line(idle) == b"old a\n"
    service.running.wait_for_line("got wait")
    routes.write_text(routes.read_text().replace("old $", "new $"))
    service.running.send_signal(signal.SIGHUP)
    assert read_all(idle) == b""

    in_backlog = [service.connect(b"c\n") for _ in range(20)]
    drover.write("open", "through").rename(drover.write("latch/.keep", "").with_name("open"))
    assert read_all(busy) == b"old through\nold b\n"
    assert [read_line(client) for client in in_backlog] == [b"new c\n"] * 20
    service.running.wait_for_line("Reloaded")

    with socket.create_server((LOOPBACK, 0)) as occupied:
        routes.write_text(
            routes.read_text().replace("new $", "newer $")
            + f"""
- from: {{uri: "netty:tcp://{LOOPBACK}:{occupied.getsockname()[1]}?textline=true", steps: [log: a]}}"""
        )
        drover("ctl", service.running.process.pid, "reload", status=2)
    assert service.request(b"d\n") == b"new d\n"

    drover("ctl", service.running.process.pid, "route", "stop", "serve")
    wait_until(service.is_refusing)
    stop_process(service.running)


def test_shutdown_under_load_replies_to_each_routed_line(drover):
    service = Service(drover, '[log: "got ${body}"]')
    received = []

    def send_until_closed(name):
        with service.connect() as connection:
            replies = connection.makefile("rb")
            for number in range(0, 10**9, 5):
                with contextlib.suppress(ConnectionError):
                    connection.sendall(b"".join(b"%d-%d\n" % (name, number + i) for i in range(5)))
                for _ in range(5):
                    if not (reply := replies.readline()):
                        return
                    received.append(reply.decode().strip())

    clients = [threading.Thread(target=send_until_closed, args=(name,)) for name in range(8)]
    [client.start() for client in clients]
    wait_until(lambda: len({reply.split("-")[0] for reply in received[:]}) == 8 and len(received) > 1000)
    stop_process(service.running)
    [client.join() for client in clients]
    assert sorted(received) == sorted(get_logged_messages(service.running, "got"))


def test_shutdown_routes_received_lines_without_replies(drover):
    service = Service(
        drover,
        """[log: "got ${body}",
      filter: {simple: "${body} == '0'", steps: [delay: {constant: 200}]}]""",
        "&sync=false",
    )
    lines = [str(number) for number in range(5000)]
    with service.connect("".join(f"{line}\n" for line in lines).encode()):
        service.running.wait_for_line("got 0")
        stop_process(service.running)
    assert get_logged_messages(service.running, "got") == lines


def test_suspends_and_starts_again(drover):
    (control,) = free_ports(1)
    service = Service(
        drover,
        more_routes=f"""- from: {{uri: "netty:tcp://{LOOPBACK}:{control}?textline=true", steps: [
      toD: "controlbus:route?routeId=serve&action=${{body}}", setBody: {{constant: done}}]}}""",
    )
    with socket.create_connection((LOOPBACK, control), TEST_TIMEOUT) as controller:

        def send_action(action):
            controller.sendall(action + b"\n")
            assert read_line(controller) == b"done\n"

        send_action(b"suspend")
        with service.connect(b"a\n") as waiting:
            send_action(b"resume")
            assert read_line(waiting) == b"<a>\n"
        for _ in range(10):
            send_action(b"stop")
            assert service.is_refusing()
            send_action(b"start")
            assert service.request(b"b\n") == b"<b>\n"
    stop_process(service.running)


def test_a_port_in_use_fails_the_start(drover):
    with socket.create_server((LOOPBACK, 0)) as occupied:
        uri = f"netty:tcp://{LOOPBACK}:{occupied.getsockname()[1]}?textline=true"
        route = drover.write("route.yaml", f'- from: {{uri: "{uri}", steps: {ECHO}}}')
        assert "Address already in use" in drover("run", route, status=1)


@pytest.mark.parametrize(
    "uri, message",
    [
        ("netty:tcp://localhost:9", "textline=true"),
        ("netty:udp://localhost:9?textline=true", "tcp://HOST:PORT"),
        ("netty:tcp://localhost?textline=true", "tcp://HOST:PORT"),
        ("netty:tcp://localhost:9?textline=true&ssl=true", "ssl"),
        ("netty:tcp://localhost:9?textline=true&decoders=#mine", "decoders"),
        ("netty:tcp://localhost:9?textline=true&encoding=UTF-16", "extends ASCII"),
        ("netty4:tcp:localhost:9?textline=true&workerCount=4&ssl=false", None),
        ("netty?protocol=tcp&host=::1&port=9&textline=true", None),
    ],
)
def test_validates_options(drover, uri, message):
    route = drover.write("route.yaml", f'- from: {{uri: "{uri}", steps: [to: "{uri}"]}}')
    assert (message or "valid") in drover("check", route, status=2 if message else 0)


class RemoteServer(socketserver.ThreadingTCPServer):
    """Replies to each line in upper case, except for a few keywords. `calls` has the lines of each connection."""

    daemon_threads = True
    request_queue_size = 100

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.server.calls.append(lines := [])
            with contextlib.suppress(ConnectionError):
                for line in self.rfile:
                    lines.append(word := line.decode().strip())
                    if word == "hang-up":
                        return
                    self.wfile.write({"silence": b"", "long": b"x" * 2000}.get(word, line.upper()))

    def __init__(self):
        super().__init__((LOOPBACK, 0), self.Handler)
        self.calls = []
        self.uri = f"netty:tcp://{LOOPBACK}:{self.server_address[1]}?textline=true"


@pytest.fixture
def remote():
    with RemoteServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def send_words(drover, uri, words, split=""):
    """Sends each word, and returns the replies and failures."""
    drover.write("in/words", ",".join(words))
    running = drover.start(
        "run",
        drover.write(
            "call.yaml",
            f"""
- from:
    uri: "file:in?initialDelay=0"
    steps:
      - split:
          tokenize: ","
          {split}
          steps:
            - doTry:
                steps: [to: "{uri}", log: "got ${{body}}"]
                doCatch: [{{exception: java.lang.Exception, steps: [log: "got ${{exception}}"]}}]
""",
        ),
        "--max-messages",
        1,
    )
    assert running.wait() == 0, running.output
    return get_logged_messages(running, "got")


@pytest.mark.parametrize(
    "options, replies, calls",
    [
        ("", ["A", "B"], [["a", "b"]]),
        ("&disconnect=true", ["A", "B"], [["a"], ["b"]]),
        ("&sync=false", ["a", "b"], [["a", "b"]]),
    ],
)
def test_producer_sends(drover, remote, options, replies, calls):
    assert send_words(drover, remote.uri + options, "ab") == replies
    assert remote.calls == calls


def test_producer_does_not_reuse_a_connection_after_a_failure(drover, remote):
    results = send_words(
        drover,
        remote.uri + "&requestTimeout=500",
        ["a", "silence", "b", "hang-up", "c", "long", "d", "two\nlines", "e"],
    )
    assert results[0::2] == ["A", "B", "C", "D", "E"] and results[7] == "TWO"
    assert results[1].startswith("org.apache.camel.ExchangeTimedOutException")
    assert results[3].startswith("java.io.IOException") and "closed before a reply" in results[3]
    assert "decoderMaxLineLength" in results[5]


def test_producer_reports_a_refused_connection(drover):
    (result,) = send_words(drover, f"netty:tcp://{LOOPBACK}:{free_ports(1)[0]}?textline=true", ["a"])
    assert result.startswith("java.net.ConnectException")


@pytest.mark.parametrize("sync", ["true", "false"])
def test_producer_respects_its_pool_limit(drover, remote, sync):
    words = [f"w{number}" for number in range(500)]
    replies = send_words(drover, f"{remote.uri}&producerPoolMaxTotal=2&sync={sync}", words, "parallelProcessing: true")
    assert sorted(reply.lower() for reply in replies) == sorted(sum(remote.calls, [])) == sorted(words)
    assert len(remote.calls) <= 2


def test_producer_sends_a_large_line_to_a_consumer(drover):
    service = Service(drover, options="&decoderMaxLineLength=9000000")
    word = "x" * 8_000_000
    assert send_words(drover, service.uri + "&decoderMaxLineLength=9000000", ["a", word]) == ["<a>", f"<{word}>"]


def test_forced_shutdown_aborts_a_request(drover, remote):
    running = drover.start(
        "run",
        drover.write(
            "call.yaml",
            f"""
- from: {{uri: "timer:once?delay=0&repeatCount=1", steps: [setBody: {{constant: silence}}, to: "{remote.uri}"]}}""",
        ),
    )
    wait_until(lambda: remote.calls == [["silence"]])
    running.send_signal()
    running.send_forcing_signal()
    assert running.wait() == 3 and "still running" not in running.output, running.output
