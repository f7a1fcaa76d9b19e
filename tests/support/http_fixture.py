"""Fixtures for the HTTP tests: Drover as a server, and an upstream server for it to call, both on loopback."""

import gzip
import http.client
import http.server
import json
import re
import socket
import subprocess
import threading
from collections import namedtuple

import pytest

from command import BUILD, TEST_TIMEOUT, wait_until

Reply = namedtuple("Reply", "status headers body")
RecordedRequest = namedtuple("RecordedRequest", "method target headers body port")

needs_http = pytest.mark.skipif(
    not all((BUILD / f"plugins/drover-component-{name}.so").exists() for name in ("http", "platform-http")),
    reason="the HTTP components were not built",
)


def route(uri, *steps, **options):
    return {"route": {**options, "from": {"uri": uri, "steps": list(steps)}}}


def set_body(text):
    return {"setBody": {"simple": text}}


def set_header(name, text):
    return {"setHeader": {"name": name, "simple": text}}


REMOVE_HTTP_HEADERS = {"removeHeaders": {"pattern": "CamelHttp*"}}


class DroverServer:
    """A Drover process that runs `routes`. `port` is the first port that it listens on."""

    def __init__(self, drover, *routes, options=(), **start_options):
        self.file = drover.write("routes.yaml", json.dumps(routes))
        pairs = ("camel.server.host=127.0.0.1", "camel.server.port=0", *options)
        self.running = drover.start("run", self.file, *(f"--property={pair}" for pair in pairs), **start_options)
        self.running.wait_for_line("tarted in ")
        self.ports = [int(port) for port in re.findall(r"Listening for \w+ on \S+ port (\d+)", self.running.output)]
        self.port = self.ports[0]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), TEST_TIMEOUT)

    def request(self, target, method="GET", body=None, headers=(), port=None):
        connection = http.client.HTTPConnection("127.0.0.1", port or self.port, timeout=TEST_TIMEOUT)
        try:
            connection.request(method, target, body, dict(headers))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get_text(self, *arguments, **options):
        reply = self.request(*arguments, **options)
        assert reply.status == 200, (reply, self.running.output)
        return reply.body.decode()

    def start_request(self, target):
        """Sends a request and returns its connection, for read_reply()."""
        connection = self.connect()
        connection.sendall(f"GET {target} HTTP/1.1\r\nHost: test\r\n\r\n".encode())
        return connection

    def send_raw(self, request):
        with self.connect() as connection:
            connection.sendall(request)
            return read_reply(connection)

    def is_refusing(self):
        try:
            socket.create_connection(("127.0.0.1", self.port), 0.05).close()
        except TimeoutError:
            return False
        except ConnectionRefusedError:
            return True
        return False

    def stop(self, status=0):
        self.running.send_signal()
        assert self.running.wait() == status, self.running.output

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *_):
        if exception_type is None and self.running.process.returncode is None:
            self.stop()


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response.status, response.headers, response.read())


class Handler(http.server.BaseHTTPRequestHandler):
    """The first segment of the path selects the response."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any_method(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            RecordedRequest(self.command, self.path, self.headers, body, self.client_address[1])
        )
        action = re.split("[/?]", self.path)[1]
        headers, content = [("Content-Type", "text/x-up"), ("X-Up", "1"), ("X-Up", "2"), ("cAmElFileName", "x")], b"up"
        if action == "blocked":
            self.server.unblock.wait(TEST_TIMEOUT)
        elif action == "drop":
            self.close_connection = True
            return
        elif action == "compressed":
            headers, content = [("Content-Encoding", "gzip")], gzip.compress(b"z" * 100_000)
        elif action == "echo":
            headers, content = [("Content-Type", self.headers["Content-Type"])], body
        elif action == "irregular":
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nX-Up: a\r\n\t b\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Up: trailer\r\n\r\n"
            )
            return
        elif action.startswith("30"):
            headers.append(("Location", "/moved"))
        self.send_response(int(action) if action.isdigit() else 200)
        for pair in (*headers, ("Content-Length", len(content))):
            self.send_header(*pair)
        self.end_headers()
        self.wfile.write(content if self.command != "HEAD" else b"")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any_method

    def log_message(self, *_):
        pass


class Upstream(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.unblock = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.requests) >= count)

    def handle_error(self, *_):
        """Ignores errors: Drover closes connections on purpose in several tests."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        return self

    def __exit__(self, *_):
        self.unblock.set()
        self.shutdown()
        self.server_close()


def create_keys(directory, name, host="IP:127.0.0.1"):
    """Writes NAME.crt, NAME.key and, with the password "secret", NAME.p12."""
    for command in (
        f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days 2 "
        f"-addext subjectAltName={host} -keyout {name}.key -out {name}.crt",
        f"pkcs12 -export -in {name}.crt -inkey {name}.key -passout pass:secret -out {name}.p12",
    ):
        subprocess.run(["openssl", *command.split()], cwd=directory, check=True, capture_output=True)
