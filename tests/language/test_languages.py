"""Expression behaviour that the Camel recordings do not cover: load errors, malformed messages and large files."""

import json
import random
import re
from datetime import datetime, timedelta
from uuid import UUID

import pytest

from command import SANITIZED, get_test_size


def write_route(drover, steps, uri="timer:once?delay=0&repeatCount=1"):
    return drover.write("route.yaml", json.dumps([{"from": {"uri": uri, "steps": steps}}]))


def run_steps(drover, steps, content):
    """Routes a file containing `content` through `steps`. Returns the log messages prefixed with "= ", without it."""
    drover.write("in/message", content)
    path = write_route(
        drover,
        [
            {
                "doTry": {
                    "steps": steps,
                    "doCatch": [
                        {"exception": ["java.lang.Exception"], "steps": [{"log": "= failed: ${exception.message}"}]}
                    ],
                }
            },
            {"log": "END"},
        ],
        "file:in?initialDelay=0&delete=true",
    )
    process = drover.start("run", path, "--log-format", "json")
    process.wait_for_line('"END"')
    process.send_signal()
    assert process.wait() == 0, process.output
    messages = [json.loads(line)["message"] for line in process.lines]
    return [message[2:] for message in messages if message.startswith("= ")]


def build_logging_steps(language):
    """Returns steps that evaluate the expression `language` and log its result in brackets."""
    return [{"setHeader": {"name": "found", **language}}, {"log": "= [${header.found}]"}]


@pytest.mark.parametrize(
    "language, expected_error",
    [
        ({"simple": "${uppercas()}"}, 'did you mean "uppercase"'),
        ({"simple": "${body.toUperCase()}"}, 'did you mean "toUpperCase"'),
        ({"simple": "${body.customer}"}, 'unknown method "customer"'),
        ({"simple": "${body[customer]}"}, "reads a Java map"),
        ({"simple": "${body.substring()}"}, "too few arguments"),
        ({"simple": "${uppercase(${body)}"}, 'has no closing "}"'),
        ({"simple": "${body.replaceAll(${header.pattern},'x')}"}, "cannot come from a message"),
        ({"simple": "${body.matches('(')}"}, "regular expression"),
        ({"simple": "${trim()} ~> ${uppercase()}"}, "~> is not supported"),
        ({"simple": "${date-with-timezone:now:Nowhere/Land:HH}"}, "unknown time zone"),
        ({"simple": "${bodyAs(com.example.Order)}"}, "com.example.Order is not supported"),
        ({"simple": "${properties:missing}"}, 'unknown placeholder "missing"'),
        ({"simple": "${trim(" * 2000 + ")}" * 2000}, "nested more than"),
        ({"simple": {"expression": "${body}", "nested": True}}, '"nested"'),
        ({"header": ""}, "header needs a name"),
        ({"tokenize": "${header.token}"}, "must be a non-empty literal"),
        ({"xpath": "/a[["}, "is not valid"),
        ({"xpath": "/p:a"}, "prefix with no namespace"),
        ({"jsonpath": "$.a[?(@.b == )]"}, "needs a value"),
        ({"jsonpath": "$.${header.field}"}, "the JSONPath needs"),
        ({"jsonpath": "$[?" + "(" * 5000}, "less nesting"),
        ({"groovy": "1"}, '"groovy"'),
        ({"language": {"language": "xpth", "expression": "/a"}}, 'did you mean "xpath"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_expression_is_rejected_at_load(drover, language, expected_error):
    output = drover("check", write_route(drover, [{"setBody": language}]), status=2)
    assert re.search(r"route.yaml:1:\d+: ", output) and expected_error in output


def test_message_content_is_never_evaluated(drover):
    text = "${env.PATH} {{env:PATH}} ') or ('1'='1"
    steps = [{"setHeader": {"name": "text", "simple": "${bodyAs(String)}"}}]
    for expression in ["${trim()}", "${val(${body})}", "${header.none} ?: ${body}", "${iif(true,${body},x)}"]:
        steps += build_logging_steps({"simple": expression})
    steps += build_logging_steps({"simple": "${header.${body}}"})
    steps += [
        {"setBody": {"constant": '[{"a": "x"}]'}},
        *build_logging_steps({"jsonpath": "$[?(@.a == '${header.text}')]"}),
    ]
    steps += [{"setBody": {"constant": "<a>x</a>"}}, *build_logging_steps({"xpath": "/a[. = $text]"})]
    assert run_steps(drover, steps, text) == [f"[{text}]"] * 4 + ["[]", "[[]]", "[]"]


def test_jsonpath_filter_compares_header_as_value(drover):
    steps = [
        {"setHeader": {"name": "limit", "constant": "9007199254740992"}},
        *build_logging_steps({"jsonpath": "$[?(@.id > ${header.limit})]"}),
    ]
    content = '[{"id": 9007199254740992}, {"id": 9007199254740993, "price": 8.95}]'
    assert run_steps(drover, steps, content) == ['[[{"id":9007199254740993,"price":8.95}]]']


@pytest.mark.parametrize(
    "language, content, expected_error",
    [
        ({"xpath": "/a"}, '<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a>&e;</a>', "may declare no entity"),
        ({"xpath": "/a"}, '<!DOCTYPE a [<!ENTITY % e SYSTEM "secret.dtd">%e;]><a/>', "may declare no entity"),
        ({"xpath": "/a"}, '<!DOCTYPE a SYSTEM "secret.dtd"><a>&e;</a>', "not defined"),
        ({"xpath": "/a"}, "<a><b></a>", "cannot read the message, at 1:"),
        ({"xpath": "/a"}, "<a>" * 100000, "nested more than 256 levels"),
        ({"xpath": "/a"}, "", "empty"),
        ({"jsonpath": "$.a"}, "[" * 1000000 + "]" * 1000000, "nested more than"),
        ({"jsonpath": "$.a"}, '{"a": ', "cannot read the message"),
        ({"jsonpath": "$.a"}, " ", "cannot read the message"),
        ({"jsonpath": "$.a"}, b'{"a": "\xff"}', "at 1:8: it is not UTF-8"),
        ({"jsonpath": "$.a"}, '{"a": 9223372036854775808}', "does not fit in 64 bits"),
        ({"jsonpath": "$.a"}, '{"a": -1e999}', "does not fit in 64 bits"),
        ({"jsonpath": "$.a"}, '{"a": 1,\n "b": tru}', "at 2:7: it is not strict JSON"),
        ({"jsonpath": "$.a"}, '{"a": 1} {"a": 2}', "at 1:10: it has trailing content"),
        ({"jsonpath": "$.a"}, '{"a": "x}', "no closing quote"),
        ({"jsonpath": "$.a"}, "{}", "No results for path"),
        ({"simple": "${body.substring(2,9)}"}, "short", "range 2 to 9 is out of bounds for text of length 5"),
        ({"simple": "${pad(x,${body})}"}, "2000000000", "width 2000000000 exceeds the maximum"),
        ({"simple": "${range(${body})}"}, "2000000000", "at most"),
        ({"simple": "${sum(${body},1)}"}, "9223372036854775807", "overflows a 64-bit integer"),
        ({"tokenize": {"token": "i", "xml": True}}, "<i><i></i>", "ends inside <i>"),
        ({"tokenize": {"token": "i", "xml": True}}, '<i/><i a="x>', "ends inside a tag"),
        ({"tokenize": {"token": "i", "xml": True}}, "<i/><!-- <i/>", "ends inside a tag, a comment"),
        ({"simple": "${iif(${body} regex '(a+)+(b|c)d',1,2)}"}, "a" * 60 + "bxd", "limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_evaluation_error_fails_only_the_exchange(drover, language, content, expected_error):
    drover.write("secret", "hidden")
    drover.write("secret.dtd", '<!ENTITY e "hidden">')
    [line] = run_steps(drover, build_logging_steps(language), content)
    assert line.startswith("failed: ") and expected_error in line and "hidden" not in line


def generate_json(rng, depth):
    kind = rng.randrange(7 if depth else 5)
    if kind < 5:
        return [
            None,
            rng.random() < 0.5,
            rng.randint(-(2**63), 2**63 - 1),
            rng.uniform(-1e9, 1e9),
            "".join(rng.choices('a"\\/\n\0\x1fé😀', k=rng.randrange(4))),
        ][kind]
    items = [generate_json(rng, depth - 1) for _ in range(rng.choice([0, 1, 3, 20]))]
    return items if kind == 5 else {f"k\t{number}": item for number, item in enumerate(items)}


def test_json_round_trip_matches_python(drover):
    rng = random.Random(11)
    documents = [json.dumps(generate_json(rng, 2), ensure_ascii=rng.random() < 0.5) for _ in range(300)]
    documents += ['{"a": 1, "b": 2, "a": 3}', "{" + ", ".join(f'"k{n % 39}": {n}' for n in range(80)) + "}"]
    steps = [{"setBody": {"jsonpath": {"expression": "$", "writeAsString": True}}}, {"log": "= ${body}"}]
    serialized = run_steps(drover, [{"split": {"tokenize": "\\n", "steps": steps}}], "\n".join(documents))
    assert [json.dumps(json.loads(text or "null")) for text in serialized] == [
        json.dumps(json.loads(text)) for text in documents
    ]
    assert serialized[-2] == '{"a":3,"b":2}' and serialized[-1].count('"k0"') == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_json_with_bom_and_crlf_is_parsed(drover, encoding):
    assert run_steps(
        drover, build_logging_steps({"jsonpath": "$.a"}), '\ufeff{\r\n  "a": "é"\r\n}\r\n'.encode(encoding)
    ) == ["[é]"]


def test_mutated_json_validation_matches_python(drover):
    rng = random.Random(12)
    original = '{"a":[1,-2.5e3,true,null,"x\\\\n"],"b":{"c":false,"d":[]}}'
    documents = ["null", "nul", "nullx", "1 2", "truex", "-", "01", "1.", '"a" "b"', "[]]", "{}}", "[1,]"]
    for _ in range(600):
        index = rng.randrange(len(original))
        documents.append(original[:index] + rng.choice(["", *'[]{},:"0.ex-']) + original[index + rng.randrange(2) :])

    def classify_json(text):
        try:
            return "invalid" if "Infinity" in json.dumps(json.loads(text)) else "valid"
        except ValueError:
            return "invalid"

    steps = [
        {
            "doTry": {
                "steps": [{"setHeader": {"name": "h", "jsonpath": "$"}}, {"log": "= valid ${body}"}],
                "doCatch": [{"exception": ["java.lang.Exception"], "steps": [{"log": "= invalid ${body}"}]}],
            }
        }
    ]
    assert run_steps(drover, [{"split": {"tokenize": "\\n", "steps": steps}}], "\n".join(documents)) == [
        f"{classify_json(text)} {text}" for text in documents
    ]


def test_xml_tokenizer_matches_complete_tag_names(drover):
    parts = ['<i a="/>"><ii/><i/></i>', "<n:i\n/>", "<i><![CDATA[</i>]]></i >"]
    content = f"<?xml version='1.0'?><li><ix>a < b</ix><!--<i/>-->{''.join(parts)}</li>"
    assert (
        run_steps(
            drover, [{"split": {"tokenize": {"token": "<i>", "xml": True}, "steps": [{"log": "= ${body}"}]}}], content
        )
        == parts
    )


def test_regex_matches_long_text(drover):
    steps = build_logging_steps(
        {
            "simple": "${iif(${body} regex '(a|b,)+',yes,no)} ${body.matches('(a|b,)+')} "
            "${body.replaceAll('(a|b,)+','x')} ${body.split('(a|b,)+$').size()}"
        }
    )
    assert run_steps(drover, steps, "ab," * 20000) == ["[yes true x 0]"]


def test_million_regex_matches_finish_within_timeout(drover):
    """PCRE's interpreter would validate the remaining text as UTF-8 at each match, which would take hours."""
    steps = build_logging_steps({"simple": "${body.replaceAll('é+','').length()} ${body.split('é+').size()}"})
    count = 1000 if SANITIZED else 1_000_000
    assert run_steps(drover, steps, "abcé" * count) == [f"[{3 * count} {count}]"]


def test_replace_matches_python(drover):
    rng = random.Random(13)
    lines = ["x" + "".join(rng.choices("abé", k=rng.choice([0, 1, 2, 30, 900]))) for _ in range(200)]
    pairs = [("a", ""), ("ab", "a"), ("aa", "é" * 40), ("éb", "éb!"), ("abéaébb", "1234567"), ("aabéabé", "12345678")]
    literal_steps = [{"log": "= " + " ".join(f"${{body.replace('{old}','{new}')}}" for old, new in pairs)}]
    regex_steps = [{"log": "= " + " ".join(f"${{body.replaceAll('{old}','{new}')}}" for old, new in pairs)}]
    assert run_steps(
        drover, [{"split": {"tokenize": "\\n", "steps": literal_steps + regex_steps}}], "\n".join(lines)
    ) == [" ".join(line.replace(*pair) for pair in pairs) for line in lines for _ in range(2)]


@pytest.mark.parametrize(
    "call, expected",
    [
        ("replaceAll('(a)|(b)','<$2$1>')", "x<a><b>é"),
        ("replaceFirst('[ab]','$0$0')", "xaabé"),
        ("replaceAll('c*','-')", "-x-a-b-é-"),
        ("replaceAll('a','\\$1')", "x$1bé"),
    ],
)
def test_replacement_expands_capture_groups(drover, call, expected):
    assert run_steps(drover, build_logging_steps({"simple": f"${{body.{call}}}"}), "xabé") == [f"[{expected}]"]


def test_date_is_formatted_per_message(drover):
    times = [0, 7, 999, 1000, 1, -1, -1000, 86_400_123]
    steps = [
        {"setHeader": {"name": "t", "simple": "${body}"}},
        {"log": "= ${date-with-timezone:header.t:UTC:yyyy-MM-dd'T'HH:mm:ss.SSSXXX}"},
    ]
    assert run_steps(drover, [{"split": {"tokenize": ",", "steps": steps}}], ",".join(map(str, times))) == [
        (datetime(1970, 1, 1) + timedelta(milliseconds=t)).isoformat(timespec="milliseconds") + "Z" for t in times
    ]


def test_uuids_have_122_random_bits(drover):
    texts = run_steps(drover, [{"loop": {"constant": "200", "steps": [{"log": "= ${uuid}"}]}}], "")
    uuids = [UUID(text) for text in texts]
    assert list(map(str, uuids)) == texts and len(set(uuids)) == 200 and {uuid.version for uuid in uuids} == {4}
    assert sum(len({uuid.int >> bit & 1 for uuid in uuids}) == 2 for bit in range(128)) == 122


def test_log_line_is_truncated_at_character_boundary(drover):
    steps = [{"setBody": {"simple": "= ${body}"}}] + [{"to": f"log:a?plain=true&maxChars={n}"} for n in (3, 4, 5, 0)]
    assert run_steps(drover, steps, "é😀é") == ["é...", "é😀...", "é😀é", "é😀é"]


def test_doctype_without_entities_is_accepted(drover):
    assert run_steps(
        drover, build_logging_steps({"xpath": "/a/text()"}), '<!DOCTYPE a SYSTEM "absent.dtd"><a>é</a>'
    ) == ["[é]"]


def test_xpath_formats_numbers_without_an_exponent(drover):
    results = {
        "/a * 2": "8000000002",
        "concat('n=', -1 div 80000000)": "n=-0.0000000125",
        "string(9007199254740991)": "9007199254740991",
        "string(1 div 3)": "0.3333333333333333",
        "substring(/a * 1000, 9, 5)": "01000",
        "concat(0, ' ', 1 div 0, ' ', 2.5)": "0 Infinity 2.5",
    }
    steps = [step for expression in results for step in build_logging_steps({"xpath": expression})]
    assert run_steps(drover, steps, "<a>4000000001</a>") == [f"[{result}]" for result in results.values()]


def test_xpath_reads_long_text_and_any_namespace_name(drover):
    document = '<a xmlns:p="größe 1"><p:b>' + "text&amp;\n" * 1_700_000 + "</p:b></a>"
    assert run_steps(drover, build_logging_steps({"xpath": "string-length(/a/*)"}), document) == ["[10200000]"]


def test_text_functions_accept_invalid_utf8(drover):
    steps = build_logging_steps({"simple": "${uppercase()} ${length()} ${base64Encode()} ${base64Decode(aGk=)}"})
    assert run_steps(drover, steps, b"a\xffb") == ["[A\ufffdB 3 Yf9i hi]"]


@pytest.mark.parametrize(
    "options, template",
    [
        ({"token": "<=>"}, "{}<=>"),
        ({"token": "[<=>]+"}, "{}<<==>>"),
        ({"token": "<<<", "endToken": ">>>"}, "between<<<{}>>>"),
        ({"token": "item", "xml": True}, '<!-- <item> --><item a=">">{}<item/></item>'),
    ],
    ids=["text", "regex", "pair", "xml"],
)
def test_tokens_span_read_boundaries(drover, options, template):
    """The first part makes a token span the first 64 KiB read boundary. The other parts have random sizes."""
    rng = random.Random(8)
    parts = ["a" * (65535 - template.index("{"))] + ["b" * rng.choice([1, 7, 900, 70000]) for _ in range(200)]
    markup_length = len('<item a=">"><item/></item>') if "xml" in options else 0
    split = {"split": {"tokenize": options, "streaming": True, "steps": [{"log": "= ${body.length()}"}]}}
    assert run_steps(drover, [split], "".join(map(template.format, parts))) == [
        str(len(part) + markup_length) for part in parts
    ]


@pytest.mark.skipif(SANITIZED, reason="sanitizer overhead inflates the peak_rss_kib RSS")
@pytest.mark.parametrize("token", ["\\n", "\\r?\\n"])
def test_streaming_split_does_not_buffer_entire_file(drover, token):
    lines = get_test_size(200, 5000) * 16
    with drover.write("in/large", "").open("wb") as file:
        for line in range(1, lines + 1):
            file.seek(line * 65536 - 1)
            file.write(b"\n")
    split = {
        "split": {
            "tokenize": token,
            "streaming": True,
            "steps": [
                {
                    "filter": {
                        "simple": "${exchangeProperty.CamelSplitComplete}",
                        "steps": [{"log": "last ${header.CamelSplitIndex}"}],
                    }
                }
            ],
        }
    }
    process = drover.start("run", write_route(drover, [split, {"log": "END"}], "file:in?initialDelay=0&delete=true"))
    process.wait_for_line("END")
    peak_rss_kib = process.get_peak_rss_kib()
    assert process.count(f"last {lines - 1}") == 1 and peak_rss_kib < 50 * 1024


def test_expression_is_evaluated_concurrently(drover):
    lines = [f'<a n="{n}">{{"items": [{{"n": {n}, "kind": "x"}}, {{"n": 0}}]}}</a>' for n in range(300)]
    steps = [
        {"setHeader": {"name": "n", "xpath": "/a/@n"}},
        {"setBody": {"xpath": "/a/text()"}},
        {"log": "= ${header.n.replaceAll('^','n')} ${jsonpath($.items[?(@.kind in ['x','y'])].n)}"},
    ]
    split = {"split": {"tokenize": "\\n", "parallelProcessing": True, "steps": steps}}
    assert sorted(run_steps(drover, [split], "\n".join(lines))) == sorted(f"n{n} [{n}]" for n in range(300))
