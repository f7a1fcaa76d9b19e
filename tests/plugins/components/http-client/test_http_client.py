"""The HTTP producer. Most routes here are triggered by a request, and reply with what the test asserts on."""

import base64
import json
import socket

import pytest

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
CLEAR_HEADERS = {"removeHeaders": {"pattern": "*"}}


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


def catching_route(name, uri, exception="java.io.IOException", reply_text="${exception.class.simpleName}"):
    return route(
        f"platform-http:/{name}",
        CLEAR_HEADERS,
        {
            "doTry": {
                "steps": [{"to": uri}],
                "doCatch": [{"exception": [exception], "steps": [CLEAR_HEADERS, set_body(reply_text)]}],
            }
        },
    )


def test_method_and_url_are_chosen_as_camel_does(drover, upstream):
    url, body = upstream.url, set_body("hello")
    cases = [
        ([{"to": f"{url}/a?a=1&b=x y"}], ("GET", "/a?a=1&b=x%20y", b"")),
        ([body, {"to": f"{url}/a?a=1"}], ("GET", "/a?a=1", b"")),
        ([body, {"to": f"{url}/a"}], ("POST", "/a", b"hello")),
        ([{"to": f"{url}/a?httpMethod=HEAD"}], ("HEAD", "/a", b"")),
        ([{"to": f"{url}/a?httpMethod=POST"}], ("POST", "/a", b"")),
        ([body, {"to": f"{url}/a?httpMethod=DELETE"}], ("DELETE", "/a", b"")),
        ([body, {"to": f"{url}/a?httpMethod=GET&getWithBody=true"}], ("GET", "/a", b"hello")),
        (
            [set_header("CamelHttpQuery", "q=a b&r=%20#"), set_header("CamelHttpPath", "b c?"), {"to": f"{url}/a?a=1"}],
            ("GET", "/a/b%20c%3F?q=a%20b&r=%20%23", b""),
        ),
        (
            [
                body,
                set_header("CamelHttpUri", f"{url}/other?z=1"),
                set_header("CamelHttpMethod", "PUT"),
                {"to": f"{url}/a?httpMethod=PATCH"},
            ],
            ("PATCH", "/other?z=1", b"hello"),
        ),
        ([set_header("CamelHttpUri", f"{url}/other"), {"to": f"{url}/a?skipControlHeaders=true"}], ("GET", "/a", b"")),
        (
            [set_header("v", "1&httpMethod=PUT"), {"toD": url + "/a?v=${header.v}"}],
            ("GET", "/a?v=1%26httpMethod%3DPUT", b""),
        ),
    ]
    with DroverServer(
        drover, *(route(f"platform-http:/{number}", CLEAR_HEADERS, *steps) for number, (steps, _) in enumerate(cases))
    ) as server:
        for number, (_, expected) in enumerate(cases):
            assert server.request(f"/{number}").status == 200
            recorded = upstream.requests[-1]
            assert (
                recorded.method,
                recorded.target,
                recorded.body,
            ) == expected and "Content-Type" not in recorded.headers
        assert len({recorded.port for recorded in upstream.requests}) == 1


def test_one_endpoint_sends_a_sequence_of_methods(drover, upstream):
    with DroverServer(drover, route("platform-http:/x", {"to": f"{upstream.url}?bridgeEndpoint=true"})) as server:
        requests = [
            ("POST", b"1"),
            ("GET", b""),
            ("HEAD", b""),
            ("PUT", b"2"),
            ("HEAD", b""),
            ("GET", b""),
            ("POST", b""),
        ]
        assert [server.request("/x", *request).body for request in requests] == [
            b"" if request[0] == "HEAD" else b"up" for request in requests
        ]
        assert [(recorded.method, recorded.body) for recorded in upstream.requests] == requests


def test_only_non_blocking_steps_run_on_the_io_thread(drover, upstream):
    call, record_thread = (
        [CLEAR_HEADERS, {"to": upstream.url}],
        {"setHeader": {"name": "on", "simple": "${threadName}"}},
    )
    cases = [
        (call, True),
        (call + call + [{"to": "direct:non-blocking"}], True),
        (call + [{"delay": {"constant": 1, "asyncDelayed": False}}], False),
        (call + [{"loop": {"constant": 100, "steps": [CLEAR_HEADERS]}}], False),
        (call + [{"setBody": {"simple": "${pad(x,20000)}"}}], False),
        (call + [{"to": "log:a"}], False),
        ([{"threads": {"poolSize": 1}}] + call, False),
    ]
    with DroverServer(
        drover,
        route("direct:non-blocking", CLEAR_HEADERS),
        *(
            route(f"platform-http:/{number}", *steps, record_thread, set_body("${header.on}"))
            for number, (steps, _) in enumerate(cases)
        ),
    ) as server:

        def runs_on_io_thread(number):
            return b"http-client" in server.request(f"/{number}").body

        # A sender completes its own call if the response arrives at once, so retry for the non-blocking routes.
        for number, (_, is_non_blocking) in enumerate(cases):
            assert any(runs_on_io_thread(number) for _ in range(1000 if is_non_blocking else 10)) == is_non_blocking, (
                number
            )


def test_the_response_becomes_the_message(drover, upstream):
    reply_text = set_body(
        "${header.CamelHttpResponseCode} ${header.CamelHttpResponseText} ${header.X-Up} ${header.Content-Type} "
        "${header.mine}${header.CamelFileName} ${body}"
    )
    routes = [
        route(
            f"platform-http:/{number}",
            CLEAR_HEADERS,
            set_header("mine", "kept"),
            set_header("X-Up", "0"),
            {"to": f"{upstream.url}/{suffix}"},
            reply_text,
            CLEAR_HEADERS,
        )
        for number, suffix in enumerate(
            [
                "201",
                "404?throwExceptionOnFailure=false&copyHeaders=false",
                "404?okStatusCodeRange=200-204,404&skipResponseHeaders=true",
                "302?followRedirects=true&ignoreResponseBody=true",
            ]
        )
    ]
    with DroverServer(
        drover, *routes, route("platform-http:/compressed", CLEAR_HEADERS, {"to": f"{upstream.url}/compressed"})
    ) as server:
        assert [server.get_text(f"/{number}") for number in range(4)] == [
            "201 Created [1, 2] text/x-up kept up",
            "404 Not Found [1, 2] text/x-up  up",
            "404 Not Found 0 text/x-up kept up",
            "200 OK [1, 2] text/x-up kept ",
        ]
        reply = server.request("/compressed")
        assert (reply.body, reply.headers["Content-Encoding"]) == (b"z" * 100_000, None)


def test_failures_have_camels_exception_types(drover, upstream):
    failed = "org.apache.camel.http.base.HttpOperationFailedException"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with DroverServer(
            drover,
            catching_route(
                "status",
                f"{upstream.url}/404?token=t",
                failed,
                "${exception.statusCode} ${exception.responseBody} ${exception.message}",
            ),
            catching_route("moved", f"{upstream.url}/302", failed, "${exception.message}"),
            catching_route("refused", f"http://127.0.0.1:{closed.getsockname()[1]}", "java.net.ConnectException"),
            catching_route("late", f"{upstream.url}/blocked?responseTimeout=50"),
            catching_route("dropped", f"{upstream.url}/drop"),
            catching_route(
                "large", f"{upstream.url}/compressed?maxResponseSize=99999", reply_text="${exception.message}"
            ),
        ) as server:
            assert server.get_text("/status") == (
                f"404 up HTTP operation failed invoking {upstream.url}/404?token=xxxxxx with statusCode: 404"
            )
            assert server.get_text("/moved").endswith("statusCode: 302, redirectLocation: /moved")
            assert server.get_text("/dropped", "POST", "once") == "NoHttpResponseException"
            assert [recorded.body for recorded in upstream.requests].count(b"once") == 1
            assert server.get_text("/refused") == "HttpHostConnectException"
            assert server.get_text("/late") == "SocketTimeoutException"
            assert "maxResponseSize" in server.get_text("/large")


def test_client_credentials_are_forwarded_only_if_the_route_sets_them(drover, upstream):
    bridge = {"to": f"{upstream.url}/base?bridgeEndpoint=true"}
    with DroverServer(
        drover,
        route("platform-http:/plain/*", bridge),
        route("platform-http:/unbridged", {"to": upstream.url}),
        route(
            "platform-http:/own",
            set_header("Authorization", "${header.Authorization}"),
            set_header("X-Api-Key", "ours"),
            set_header("X-Note", "${header.note}"),
            bridge,
            bridge,
        ),
        route("platform-http:/path", REMOVE_HTTP_HEADERS, set_header("CamelHttpPath", "${header.p}"), bridge),
        route("platform-http:/basic", REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}?authUsername=u&authPassword=p"}),
        route("platform-http:/bearer", REMOVE_HTTP_HEADERS, {"to": f"{upstream.url}?authBearerToken=t"}),
    ) as server:
        sent = {
            "Authorization": "theirs",
            "Cookie": "a=b",
            "X-Auth-Token": "t",
            "X-A": "1",
            "Content-Type": "a/b",
            "CamelHttpUri": f"{upstream.url}/chosen",
        }
        assert server.get_text("/plain/more?X-Admin=1", "POST", "zz", sent) == "up"
        recorded = upstream.requests[-1]
        assert (recorded.method, recorded.target, recorded.body) == ("POST", "/base/plain/more?X-Admin=1", b"zz")
        assert set(recorded.headers) == {
            "Host",
            "User-Agent",
            "Accept",
            "Accept-Encoding",
            "Content-Length",
            "Content-Type",
            "X-A",
        }

        reply = server.request("/own?note=a%0D%0AX-Evil:+1", headers=sent)
        assert [upstream.requests[-1].headers[name] for name in ("Authorization", "X-Api-Key", "X-Note", "X-Evil")] == [
            "theirs",
            "ours",
            "a  X-Evil: 1",
            None,
        ]
        assert (reply.status, reply.headers["Authorization"], reply.headers["X-Api-Key"]) == (200, None, None)

        for target, expected in (("/basic", "Basic " + base64.b64encode(b"u:p").decode()), ("/bearer", "Bearer t")):
            server.get_text(target, headers=sent)
            assert upstream.requests[-1].headers.get_all("Authorization") == [expected]

        count = len(upstream.requests)
        assert [server.request(target, headers=sent).status for target in ("/unbridged", "/path?p=%252e%252e/x")] == [
            500,
            500,
        ]
        assert len(upstream.requests) == count
        server.running.wait_for_line("set bridgeEndpoint=true")


def test_requests_share_a_bounded_number_of_connections(drover, upstream):
    with DroverServer(
        drover,
        route(
            "platform-http:/x", {"log": "sends"}, CLEAR_HEADERS, {"to": f"{upstream.url}/blocked?connectionsPerRoute=3"}
        ),
        catching_route("short-timeout", f"{upstream.url}/x?connectionsPerRoute=3&connectionRequestTimeout=20"),
    ) as server:
        clients = [server.start_request("/x") for _ in range(3)]
        upstream.wait_for_requests(3)
        assert server.get_text("/short-timeout") == "ConnectionRequestTimeoutException"
        clients += [server.start_request("/x") for _ in range(30)]
        server.running.wait_for_line("sends", 33)
        upstream.unblock.set()
        assert {read_reply(client).body for client in clients} == {b"up"}
        assert len({recorded.port for recorded in upstream.requests}) == 3


def test_only_a_configured_proxy_is_used(drover, upstream):
    with Upstream() as proxy:
        named = f"{upstream.url}/x?proxyHost=127.0.0.1&proxyPort={proxy.server_port}"
        with DroverServer(
            drover,
            catching_route("direct", upstream.url),
            catching_route("named", named),
            env={"http_proxy": proxy.url},
        ) as server:
            assert server.get_text("/direct") == server.get_text("/named") == "up"
            assert ([recorded.target for recorded in proxy.requests], len(upstream.requests)) == (
                [f"{upstream.url}/x"],
                1,
            )


def test_certificates_are_verified(drover):
    create_keys(drover.directory, "right")
    create_keys(drover.directory, "wrong_host", "DNS:elsewhere.invalid")
    with DroverServer(
        drover,
        *(
            route(f"jetty:https://{host}:0/x?keyStore={name}.p12&passphrase=secret", set_body("secure"))
            for host, name in (("127.0.0.1", "right"), ("localhost", "wrong_host"))
        ),
    ) as servers:
        right, wrong_host = (f"https://127.0.0.1:{port}/x" for port in servers.ports)
        with DroverServer(
            drover,
            catching_route("trusted", f"{right}?sslCaCertificate=right.crt"),
            catching_route("unknown", right),
            catching_route("wrong_host", f"{wrong_host}?sslCaCertificate=wrong_host.crt"),
        ) as server:
            assert server.get_text("/trusted") == "secure"
            assert server.get_text("/unknown") == server.get_text("/wrong_host") == "SSLHandshakeException"


@pytest.mark.parametrize(
    "uri, message",
    [
        ("http://localhost/a?oauth2ClientSecret=x", "is not supported"),
        ("https://localhost/a?sslContextParameters=#mine", "sslCaCertificate"),
        ("http://localhost/a?okStatusCodeRange=fine", "okStatusCodeRange"),
        ("http://localhost/a?userAgent=a%0Ab", "line break"),
        ("http:///a", "must have the form"),
    ],
)
def test_invalid_options_fail_at_load(drover, uri, message):
    assert message in drover(
        "check", drover.write("routes.yaml", json.dumps([route("direct:a", {"to": uri})])), status=2
    )


def test_a_proxy_route_runs_on_virtual_threads(drover, upstream):
    with DroverServer(
        drover,
        route("platform-http:/x", {"to": f"{upstream.url}?bridgeEndpoint=true"}),
        options=["camel.threads.virtual.enabled=true"],
    ) as server:
        assert {read_reply(client).body for client in [server.start_request("/x") for _ in range(50)]} == {b"up"}


def test_a_redirect_keeps_the_method_with_its_body_or_becomes_a_get(drover, upstream):
    expected_requests = {
        ("PUT", 301): ("PUT", b"text"),
        ("PUT", 303): ("GET", b""),
        ("PATCH", 302): ("PATCH", b"text"),
        ("DELETE", 303): ("GET", b""),
        ("POST", 302): ("GET", b""),
        ("POST", 307): ("POST", b"text"),
    }
    routes = [
        route(
            f"platform-http:/{method}{status}",
            CLEAR_HEADERS,
            set_body("text"),
            {"to": f"{upstream.url}/{status}?httpMethod={method}&followRedirects=true"},
        )
        for method, status in expected_requests
    ]
    with DroverServer(drover, *routes) as server:
        for (method, status), expected in expected_requests.items():
            server.get_text(f"/{method}{status}")
            request = upstream.requests[-1]
            assert (request.target, request.method, request.body) == ("/moved", *expected), (method, status)


def test_a_folded_header_is_unfolded_and_a_trailer_is_ignored(drover, upstream):
    steps = CLEAR_HEADERS, {"to": f"{upstream.url}/irregular"}, set_body("${header.X-Up}")
    with DroverServer(drover, route("platform-http:/a", *steps)) as server:
        assert server.get_text("/a") == "a b"
