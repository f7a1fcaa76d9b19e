"""Bodies in charsets other than UTF-8, received and sent by the HTTP server and client."""

import gzip

from http_fixture import DroverServer, Upstream, needs_http, route, set_body, set_header

pytestmark = needs_http
PLAIN = set_header("Content-Type", "text/plain")
LATIN = "text/plain; charset=ISO-8859-1"


def post(server, path, body, content_type=LATIN, **headers):
    reply = server.request(path, "POST", body, {"Content-Type": content_type, **headers})
    assert reply.status == 200, server.running.output
    return reply


def test_each_step_that_reads_text_gets_it_decoded(drover):
    xml = '<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'
    as_text = {"convertBodyTo": {"type": "String"}}
    cases = [
        ([set_body("<${body}>")], "é", "<é>"),
        ([as_text], "é", "é"),
        ([set_body("${bodyAs(String)}")], "é", "é"),
        ([{"convertBodyTo": {"type": "String", "charset": "ISO-8859-7"}}], "é", "ι"),
        ([set_body("${uppercase()}")], "é", "É"),
        ([{"filter": {"simple": "${body} == 'é'", "steps": [set_body("same")]}}], "é", "same"),
        ([{"setBody": {"tokenize": "é"}}], "aébéü", "[a, b, ü]"),
        ([{"setBody": {"jsonpath": "$.a"}}], '{"a": "é"}', "é"),
        ([{"setBody": {"xpath": "string(/a)"}}], "<a>é</a>", "é"),
        ([{"setBody": {"xpath": "string(/a)"}}], xml, "é"),
        ([as_text, {"setBody": {"xpath": "string(/a)"}}], xml, "é"),
        ([{"log": "${body}"}, {"to": "log:seen"}, set_body("logged")], "grün", "logged"),
    ]
    with DroverServer(
        drover, *(route(f"platform-http:/{number}", *case[0], PLAIN) for number, case in enumerate(cases))
    ) as server:
        assert [
            post(server, f"/{number}", case[1].encode("latin-1")).body.decode() for number, case in enumerate(cases)
        ] == [case[2] for case in cases]
    assert server.running.output.count("grün") == 2


def test_unusual_unknown_and_incorrect_charsets(drover):
    with DroverServer(
        drover,
        route("platform-http:/text?muteException=false", set_body("<${body}>"), PLAIN),
        route("platform-http:/form", set_body("${header.ü}"), PLAIN),
        route("platform-http:/same", set_body("${body}")),
    ) as server:
        for charset, body in [
            ('"Shift_JIS"; x=y', "日本".encode("shift_jis")),
            ("UTF-16", "日本".encode("utf-16-be")),
            ("utf-16", "日本".encode("utf-16")),
            ("binary", "日本".encode()),
            ("US-ASCII", "日本".encode()),
            ("", "日本".encode()),
        ]:
            assert post(server, "/text", body, f"text/plain; Charset={charset}").body.decode() == "<日本>", charset
            assert post(server, "/same", body, f"text/plain; Charset={charset}").body == body
        wrong_type = "text/plain; charset=Shift_JIS"
        error_reply = server.request("/text", "POST", b"\x81", {"Content-Type": wrong_type})
        assert error_reply.status == 500 and b"declared charset Shift_JIS" in error_reply.body
        assert post(server, "/same", b"\x81", wrong_type).body == b"\x81"
        form = "application/x-www-form-urlencoded; charset=ISO-8859-1"
        assert post(server, "/form", b"%FC=%E9", form).body.decode() == "é"
        compressed = gzip.compress(b"a")
        assert post(server, "/text", compressed, **{"Content-Encoding": "gzip"}).body == b"<" + compressed + b">"


def test_text_is_encoded_in_the_charset_of_its_content_type(drover):
    cases = [
        ([set_body("${body}")], LATIN, b"\xe9"),
        ([set_body("ü${body}")], LATIN, b"\xfc\xe9"),
        ([set_body("ü${body}"), {"convertBodyTo": {"type": "byte[]"}}], LATIN, b"\xfc\xe9"),
        ([set_body("€${body}")], "text/plain; charset=utf-8", "€é".encode()),
    ]
    with Upstream() as upstream:
        forward = {"to": f"{upstream.url}/echo?bridgeEndpoint=true"}
        with DroverServer(
            drover,
            *(route(f"platform-http:/reply{number}", *case[0]) for number, case in enumerate(cases)),
            *(
                route(f"platform-http:/call{number}", *case[0], forward, set_body("<${body}>"), PLAIN)
                for number, case in enumerate(cases)
            ),
        ) as server:
            for number, (_, content_type, body) in enumerate(cases):
                reply = post(server, f"/reply{number}", b"\xe9")
                assert (reply.headers["Content-Type"], reply.body) == (content_type, body)
                echoed = post(server, f"/call{number}", b"\xe9").body.decode()
                assert (upstream.requests[-1].headers["Content-Type"], upstream.requests[-1].body) == (
                    content_type,
                    body,
                )
                assert echoed == f"<{body.decode(content_type.split('=')[1])}>"


def test_a_file_gets_the_raw_bytes_unless_it_has_a_charset(drover, tmp_path):
    with DroverServer(
        drover,
        route(
            "platform-http:/keep",
            {"to": f"file:{tmp_path}?fileName=same"},
            {"to": f"file:{tmp_path}?fileName=other&charset=CP850"},
        ),
    ) as server:
        post(server, "/keep", b"\xe9")
    assert [(tmp_path / name).read_bytes() for name in ("same", "other")] == [b"\xe9", "é".encode("cp850")]
