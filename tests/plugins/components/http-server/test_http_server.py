"""The HTTP consumer: the message that a route gets, the reply that a client gets, and rejected requests."""

import http.client
import json
import os
import random
import signal
import socket
import ssl
from pathlib import Path
from urllib.parse import quote

import pytest

from command import SANITIZED, TEST_TIMEOUT, get_test_size, wait_until
from http_fixture import (
    REMOVE_HTTP_HEADERS,
    DroverServer,
    Upstream,
    create_keys,
    needs_http,
    read_reply,
    route,
    set_body,
    set_header,
)

pytestmark = needs_http
ECHO_HEADERS = set_body(
    "${header.CamelHttpMethod} ${header.CamelHttpPath} ${header.CamelHttpUri} ${header.CamelHttpUrl} "
    "${header.CamelHttpQuery} ${header.x} ${header.y} ${header.X-A}"
)


def test_each_server_sets_the_same_headers_as_in_camel(drover):
    with DroverServer(
        drover,
        route("platform-http:/a?matchOnUriPrefix=true", ECHO_HEADERS),
        route("jetty:http://localhost:0/a?matchOnUriPrefix=true", ECHO_HEADERS),
        route("netty-http:http://localhost:0/b/*", ECHO_HEADERS),
    ) as server:
        query, parameters = "x=1&x=2&y=a+b%21", "x=1&x=2&y=a+b%21 [1, 2] a b! 1"
        actual = [
            server.get_text(f"/{path}/c%20d?{query}", headers={"Host": "h", "x-a": "1"}, port=server.ports[port])
            for path, port in (("a", 0), ("a", 1), ("b", 1))
        ]
        assert actual == [
            f"GET /a/c%20d /a/c%20d?{query} http://h/a/c%20d?{query} {parameters}",
            f"GET /c%20d /a/c%20d http://h/a/c%20d {parameters}",
            f"GET /c%20d /b/c d http://h/b/c%20d {parameters}",
        ]
        assert "libcurl" not in Path(f"/proc/{server.running.process.pid}/maps").read_text()


def test_the_most_specific_route_is_chosen(drover):
    paths = ["/*", "/u/{id}", "/u/me", "/u/{id}?httpMethodRestrict=put", "/u/{id}/f/{file}", "/u/*"]
    routes = [
        route(f"platform-http:{path}", set_body(f"{number} ${{header.id}}${{header.file}}"))
        for number, path in enumerate(paths)
    ]
    with DroverServer(drover, *routes, options=["camel.server.path=/api"]) as server:
        for target, expected in {
            "": "0 ",
            "/ux": "0 ",
            "/u/7?id=8": "1 7",
            "/u/me/": "2 ",
            "//u/%6De": "2 ",
            "/u/a%2Fb/f/c+d": "4 a/bc+d",
            "/u/7/x": "5 ",
            "/u": "5 ",
        }.items():
            assert server.get_text("/api" + target) == expected, target
        assert server.get_text("/api/u/7", "PUT") == "3 7"
        assert server.request("/u/7").status == 404


def test_methods_and_types(drover):
    with DroverServer(
        drover,
        route(
            "platform-http:/t?httpMethodRestrict=GET,PUT&consumes=text/xml&produces=application/json",
            {"removeHeader": "Content-Type"},
            set_body("{}"),
        ),
        route("platform-http:/any", set_body("x")),
        route("jetty:http://localhost:0/j", set_body("x")),
    ) as server:
        xml = {"Content-Type": "Text/XML; charset=utf-8"}
        refused = server.request("/t", "POST", "x" * 200_000)
        assert (refused.status, refused.headers["Allow"]) == (405, "GET, PUT")
        assert server.request("/t", "PUT", "x", {"Content-Type": "text/xmlx"}).status == 415
        assert server.request("/t", "PUT", "x", {**xml, "Accept": "text/html"}).status == 406
        reply = server.request("/t", "PUT", "x", {**xml, "Accept": "text/html, application/*;q=0.5"})
        assert (reply.status, reply.headers["Content-Type"]) == (200, "application/json")
        assert server.request("/any", "TRACE").status == 405
        assert server.request("/any", "HEAD")[::2] == (200, b"")
        assert "GET" in server.request("/j", "OPTIONS", port=server.ports[1]).headers["Allow"]


def test_replies(drover):
    throw = {"throwException": {"exceptionType": "java.lang.IllegalStateException", "message": "inner secret"}}
    with DroverServer(
        drover,
        route("platform-http:/empty", {"log": "x"}),
        route(
            "platform-http:/code",
            set_header("CamelHttpResponseCode", "${header.code}"),
            set_header("Cache-Control", "no-store"),
            set_header("X-Name", "${header.name}"),
            set_body("<b>"),
        ),
        route("platform-http:/fail", set_header("X-Inner", "secret"), set_body("secret"), throw),
        route("platform-http:/unmuted?muteException=false", throw),
        route("platform-http:/huge", set_header("X-Huge", "${body}")),
        route("platform-http:/queued", {"to": "seda:q"}),
        route("seda:q", set_body("from the queue")),
        route("platform-http:/early?exchangePattern=InOnly", {"to": "seda:q"}),
    ) as server:
        assert server.request("/empty").status == 204
        reply = server.request("/code?code=404&name=a%0D%0ASet-Cookie:+b%00c")
        assert (reply.status, reply.body, reply.headers["Cache-Control"]) == (404, b"<b>", "no-store")
        assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"
        assert (reply.headers["X-Name"], reply.headers["Set-Cookie"]) == ("a  Set-Cookie: b c", None)
        assert [server.request(f"/code?code={code}").status for code in (101, 1000, "x")] == [500] * 3
        failure = server.request("/fail")
        assert failure.status == 500 and "secret" not in f"{failure.headers}{failure.body}"
        assert server.request("/unmuted")[::2] == (500, b"inner secret")
        assert {server.request("/huge", "POST", "x" * length).status for length in range(30_000, 34_000, 50)} == {
            200,
            500,
        }
        assert server.get_text("/queued") == "from the queue"
        assert server.get_text("/early", "POST", "mine") == "mine"


def test_random_bodies_and_parameters_arrive_intact(drover):
    generator = random.Random(1)
    with DroverServer(
        drover,
        route("platform-http:/inline", set_header("a", "b")),
        route("platform-http:/pooled", {"delay": {"constant": 0}}),
        route("platform-http:/field", set_body("${header.f}")),
    ) as server:
        for _ in range(get_test_size(30, 300)):
            body = generator.randbytes(int(2 ** generator.uniform(0, 20)))
            pieces = iter([body[: len(body) // 3], body[len(body) // 3 :]])
            assert (
                server.request(generator.choice(["/inline", "/pooled"]), "POST", generator.choice([body, pieces])).body
                == body
            )
            text = "".join(generator.choices("aé&=%+ ?#/\n${}", k=generator.randint(1, 20)))
            assert server.get_text(f"/field?f={quote(text, safe='')}") == text
            assert (
                server.get_text(
                    "/field",
                    "POST",
                    f"e=&f={quote(text, safe='')}",
                    {"Content-Type": "application/x-www-form-urlencoded"},
                )
                == text
            )

        with server.connect() as connection:
            connection.sendall(
                b"".join(
                    b"POST /%s HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\n\r\n<%d>" % pair
                    for pair in ((b"pooled", 1), (b"inline", 2), (b"pooled", 3))
                )
            )
            pipelined = b""
            while b"<3>" not in pipelined:
                pipelined += connection.recv(4096) or pytest.fail("the connection ended")
            assert pipelined.index(b"<1>") < pipelined.index(b"<2>") < pipelined.index(b"<3>")


def test_a_client_cannot_set_internal_headers_and_gets_no_credentials_back(drover):
    with DroverServer(
        drover,
        route("platform-http:/save", {"to": "file:out?forceWrites=false"}, set_body("${header.Authorization}")),
        route("platform-http:/user", set_body("${header.X-User} ${header.CamelHttpUri}")),
    ) as server:
        secrets = {"Authorization": "s1", "Cookie": "s=2", "Proxy-Authorization": "s3", "X-API-Key": "s4"}
        reply = server.request(
            "/save?camelfilename=a&%43amelFileName=b&Set-Cookie=c&Location=d",
            "POST",
            "CamelFileName=e",
            {
                "CAMELFILENAME": "f",
                "CamelHttpResponseCode": "418",
                "X-Trace": "t",
                "User-Agent": "u",
                "Content-Type": "application/x-www-form-urlencoded",
                **secrets,
            },
        )
        assert (reply.status, reply.body) == (200, b"s1")
        assert set(reply.headers) == {"Content-Type", "Content-Length", "X-Trace"}
        assert [len(name) > 1 for name in os.listdir(drover.directory / "out")] == [True]
        assert server.get_text("/user?x-user=root", headers={"X-User": "guest"}) == "guest /user?x-user=root"
        assert server.get_text("http://elsewhere.invalid/user") == " /user"


def test_oversized_and_malformed_requests_are_rejected(drover):
    post = b"POST /x HTTP/1.1\r\nHost: h\r\n"
    chunked = post + b"Transfer-Encoding: chunked\r\n\r\n"
    with DroverServer(
        drover, route("platform-http:/x/*", {"log": "routed"}), options=["camel.server.max-body-size=1000"]
    ) as server:
        for request, status in [
            (post + b"Content-Length: 1001\r\n\r\n", 413),
            (post + b"Expect: 100-continue\r\nContent-Length: 1001\r\n\r\n", 413),
            (post + b"Content-Length: 99999999999999999999999\r\n\r\n", 413),
            (chunked + b"3e9\r\n" + b"x" * 1001 + b"\r\n0\r\n\r\n", 413),
            (chunked + b"ffffff\r\n" + b"x" * 1001, 413),
            (post + b"X: " + b"x" * 17_000 + b"\r\n\r\n", 431),
            (b"GET /x" + b"/a" * 200 + b" HTTP/1.1\r\nHost: h\r\n\r\n", 414),
            (b"GET /x?" + b"a&" * 300 + b" HTTP/1.1\r\nHost: h\r\n\r\n", 400),
            (post + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
            (post + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
            (post + b"Transfer-Encoding: gzip\r\n\r\n", 400),
            (post + b"Content-Length : 1\r\n\r\n", 400),
            (post + b"X: a\rb\r\n\r\n", 400),
            *(
                (b"GET %s HTTP/1.1\r\nHost: h\r\n\r\n" % path, 400)
                for path in (b"/x/../y", b"/x/%2e%2E", b"/x/..%2fy", b"/x/a%00", b"x", b"*")
            ),
        ]:
            assert server.send_raw(request).status == status, request[:80]
        assert [server.request("/x", "POST", "x" * length).status for length in (1000, 20_000_000)] == [200, 413]
        server.stop()
        assert server.running.count("routed") == 1


def test_corrupted_requests_do_not_affect_other_clients(drover):
    generator = random.Random(2)
    valid = (
        b"POST /x/1?a=%41&b HTTP/1.1\r\nHost: h\r\nCookie: a=b\r\nTransfer-Encoding: chunked\r\n"
        b"Content-Type: application/x-www-form-urlencoded; charset=x\r\n\r\n3\r\nc=d\r\n0\r\nT: 1\r\n\r\n"
    )
    with DroverServer(drover, route("platform-http:/x/{id}", set_body("${headers}"))) as server:
        for _ in range(get_test_size(400, 10_000)):
            corrupted = bytearray(valid)
            for _ in range(generator.randint(1, 4)):
                index = generator.randrange(len(corrupted))
                corrupted[index : index + generator.randint(0, 3)] = generator.choices(
                    b"\0\r\n :%/?&=\xff", k=generator.randint(0, 3)
                )
            with server.connect() as connection:
                connection.sendall(corrupted)
        assert server.send_raw(valid).status == 200


def test_slow_and_excess_connections_are_closed(drover):
    with DroverServer(
        drover,
        route("jetty:http://localhost:0/x?idleTimeout=200&readTimeout=200", set_body("x")),
        route("platform-http:/x?maxConnections=2", set_body("x")),
    ) as server:
        with server.connect() as silent, server.connect() as trickling, server.connect() as uploading:
            uploading.sendall(b"POST /x HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nx")
            trickling.sendall(b"GET /x HTTP/1.1\r\nX: ")
            with pytest.raises(ConnectionError):
                wait_until(lambda: trickling.sendall(b"x"))
            assert silent.recv(1) == b""
            assert read_reply(uploading).status == 408

        server.port = server.ports[1]
        with server.start_request("/x") as one, server.start_request("/x") as other:
            assert read_reply(one).status == read_reply(other).status == 200
            with server.connect() as excess:
                assert read_reply(excess).status == 503


def test_a_waiting_request_holds_no_thread(drover):
    count = get_test_size(200, 900)
    with (
        Upstream() as upstream,
        DroverServer(
            drover,
            route(
                "platform-http:/x?concurrentConsumers=2",
                {"log": "waits"},
                REMOVE_HTTP_HEADERS,
                {"to": f"{upstream.url}/blocked"},
            ),
        ) as server,
    ):
        connections = [server.start_request("/x") for _ in range(count)]
        server.running.wait_for_line("waits", count)
        names = [path.read_text() for path in Path(f"/proc/{server.running.process.pid}/task").glob("*/comm")]
        assert len(names) < 35 and sum(name.startswith("http") for name in names) == 2, names
        connections.pop().close()
        upstream.unblock.set()
        assert {read_reply(connection).body for connection in connections} == {b"up"}


def test_a_full_route_or_pool_gives_503(drover):
    with Upstream() as upstream:
        blocked = (REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}/blocked"})
        pool = {"threads": {"poolSize": 1, "maxPoolSize": 1, "maxQueueSize": 0, "rejectedPolicy": "Abort"}}
        busy_loop = {
            "loop": {"doWhile": True, "simple": "${variable.global:go} != 'yes'", "steps": [set_header("a", "b")]}
        }
        with DroverServer(
            drover,
            route("platform-http:/route?maxInFlight=2&maxQueued=1", *blocked),
            route("platform-http:/pool", pool, {"log": "busy"}, busy_loop, set_body("x")),
            route("platform-http:/go", {"setVariable": {"name": "global:go", "constant": "yes"}}),
            route("platform-http:/late?requestTimeout=20", *blocked),
        ) as server:
            accepted = [server.start_request("/route") for _ in range(3)]
            upstream.wait_for_requests(2)
            refused = server.request("/route")
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")

            accepted.append(server.start_request("/pool"))
            server.running.wait_for_line("busy")
            assert server.request("/pool").status == 503
            server.request("/go")

            assert server.request("/late").status == 504
            upstream.unblock.set()
            assert [read_reply(connection).status for connection in accepted] == [200] * 4


@pytest.mark.parametrize(
    "uri, options",
    [
        ("jetty:https://localhost:0/x?sslCertificate=a.crt&sslKey=a.key", []),
        ("netty-http:http://localhost:0/x?ssl=true&keyStoreResource=file:a.p12&passphrase=secret", []),
        (
            "platform-http:/x",
            [
                "camel.ssl.enabled=true",
                "camel.ssl.keyStore=file:a.p12",
                "camel.ssl.keystorePassword=secret",
                "camel.server.useGlobalSslContextParameters=true",
            ],
        ),
    ],
)
def test_tls(drover, uri, options):
    create_keys(drover.directory, "a")
    with DroverServer(
        drover, route(uri, {"delay": {"constant": 1}}, set_body("${header.CamelHttpUrl} ${body}")), options=options
    ) as server:
        context = ssl.create_default_context(cafile=drover.directory / "a.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, timeout=TEST_TIMEOUT, context=context)
        for body in ("a", "b" * 300_000):
            connection.request("POST", "/x", body)
            assert connection.getresponse().read().decode() == f"https://127.0.0.1:{server.port}/x {body}"
        connection.close()
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            server.request("/x")
        assert "secret" not in server.running.output


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has a thread of its own")
def test_a_stalled_tls_handshake_uses_no_cpu(drover):
    create_keys(drover.directory, "a")
    with DroverServer(
        drover, route("jetty:https://localhost:0/x?keyStore=a.p12&passphrase=secret&idleTimeout=500", set_body("x"))
    ) as server:

        def get_cpu_ticks():
            return sum(map(int, Path(f"/proc/{server.running.process.pid}/stat").read_text().split()[13:15]))

        before = get_cpu_ticks()
        with server.connect() as connection:
            connection.sendall(b"\x16\x03\x01\x02\x00\x01")
            while connection.recv(100):
                pass
        assert get_cpu_ticks() - before < os.sysconf("SC_CLK_TCK") / 10


def test_static_files(drover):
    for name in ("index.html", "app/main.js", "application.properties", ".git/x.html"):
        drover.write(f"site/{name}", name)
    drover.write("outside.html", "x")
    with DroverServer(
        drover,
        route("platform-http:/api", set_body("route")),
        options=["camel.server.staticEnabled=true", "camel.server.staticSourceDir=site"],
    ) as server:
        assert [server.get_text(path) for path in ("/", "/app/main.js", "/api")] == [
            "index.html",
            "app/main.js",
            "route",
        ]
        assert server.request("/app/main.js").headers["Content-Type"] == "text/javascript"
        assert [
            server.request(path).status
            for path in (
                "/application.properties",
                "/.git/x.html",
                "/app%2F..%2F..%2Foutside.html",
                "/app",
                "/none.html",
            )
        ] == [404, 404, 400, 404, 404]


@pytest.mark.parametrize(
    "uris, message",
    [
        (["platform-http:/a/{x}", "platform-http:a/{y}/"], "platform-http:/a/{}"),
        (["platform-http:/a{x}"], "must be a whole segment"),
        (["platform-http:/a?useCookieHandler=true"], "useCookieHandler"),
        (["platform-http:/a?useGlobalSslContextParameters=true"], "TLS needs"),
        (["jetty:https://localhost:0/a"], "TLS needs"),
        (["jetty:http://localhost:0/a?sslCertificate=a.crt"], "does not begin with https"),
        (["jetty:ftp://localhost/a"], "must have the form"),
        (["http://localhost/a"], "the component http has no consumer"),
    ],
)
def test_invalid_options_fail_at_load(drover, uris, message):
    file = drover.write("routes.yaml", json.dumps([route(uri, set_body("x")) for uri in uris]))
    assert message in drover("check", file, status=2)


def test_a_port_that_cannot_be_served_fails_the_start(drover):
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        for uris, message in [
            ([f"jetty:http://localhost:{occupied.getsockname()[1]}/a"], "in use"),
            (["jetty:https://localhost:0/a?keyStore=none.p12"], "cannot use none.p12"),
            (["jetty:http://localhost:0/a", "jetty:http://localhost:0/b?maxBodySize=9"], "must agree"),
        ]:
            file = drover.write("routes.yaml", json.dumps([route(uri, set_body("x")) for uri in uris]))
            assert message in drover("run", file, status=1)


@pytest.mark.parametrize(
    "partial_request", [b"POST /a HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\nabc", b"GET /a HTTP/1.1\r\nHo"]
)
def test_a_client_that_leaves_in_the_middle_of_a_request_is_closed(drover, partial_request):
    timeouts = "idleTimeout=1h&readTimeout=1h"
    with DroverServer(drover, route(f"jetty:http://127.0.0.1:0/a?{timeouts}", set_body("ok"))) as server:
        # While the server is stopped, the end of stream arrives together with the bytes.
        server.running.send_signal(signal.SIGSTOP)
        connections = [server.connect() for _ in range(20)]
        complete = server.start_request("/a")
        for connection in connections:
            connection.sendall(partial_request)
        for connection in (*connections, complete):
            connection.shutdown(socket.SHUT_WR)
        server.running.send_signal(signal.SIGCONT)

        assert read_reply(complete).body == b"ok"
        for connection in (*connections, complete):
            with connection:
                assert connection.recv(1) == b""
