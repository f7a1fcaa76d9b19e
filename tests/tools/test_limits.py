"""Input over a limit is rejected, and large input within it is accepted, under limits on memory and CPU time."""

import resource

import pytest

from command import SANITIZED, get_test_size

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers need more memory than RLIMIT_AS allows")

COUNT = get_test_size(30_000, 100_000)
FROM = "- from:\n    uri: direct:a\n    steps:\n"


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def build_yaml(text):
    return f"{FROM}      - {text}\n"


def repeat(text, count=COUNT):
    return "".join(text.replace("#", str(number)).replace("@", str(number + 1)) for number in range(count))


def build_xml(steps):
    return f'<route><from uri="direct:a"/>{steps}</route>'


REJECTED = {
    "size": ("a.yaml", lambda: "#" * (65 << 20), "at most 64 MiB"),
    "size of a resource": (
        "a.yaml",
        lambda: build_yaml("setBody: {constant: 'resource:file:/dev/zero'}"),
        "at most 64 MiB",
    ),
    "lists in lists": ("a.yaml", lambda: "[" * 10 * COUNT, "nested more than 256 deep"),
    "indented lists": ("a.yaml", lambda: "- " * 10 * COUNT, "nested more than 256 deep"),
    "aliases": ("a.yaml", lambda: "a0: &a0 [x]\n" + repeat("a@: &a@ [*a#, *a#]\n", 60), "each use of an alias"),
    "aliases of text": ("a.yaml", lambda: f"a: &a {'x' * COUNT}\nb: [{'*a,' * COUNT}]", "each use of an alias"),
    "merged aliases": ("a.yaml", lambda: "a0: &a0 {x: 1}\n" + repeat("a@: &a@ {<<: *a#, k#: *a#}\n", 60), "alias"),
    "elements in elements": ("a.xml", lambda: build_xml("<pipeline>" * COUNT + "</pipeline>" * COUNT), "a.xml:1:"),
    "entities": (
        "a.xml",
        lambda: (
            '<!DOCTYPE r [<!ENTITY e0 "x">'
            + repeat('<!ENTITY e@ "&e#;&e#;">', 60)
            + "]>"
            + build_xml('<log message="&e60;"/>')
        ),
        "may declare no entity",
    ),
    "implicitly nested steps": ("a.yaml", lambda: FROM + "      - pipeline: {}\n" * COUNT, "256 deep"),
    "exponential placeholders": (
        "a.properties",
        lambda: "p0=xxxxxxxxxx\n" + repeat("p@={{p#}}{{p#}}\n", 30) + "camel.main.name={{p30}}",
        "64 MiB",
    ),
    "exponential empty placeholders": (
        "a.properties",
        lambda: "p0=\n" + repeat("p@={{p#}}{{p#}}{{p#}}\n", 30) + "camel.main.name={{p30}}",
        "placeholders",
    ),
    "placeholders in placeholders": ("a.yaml", lambda: build_yaml(f"log: '{'{{a:' * COUNT}{'}}' * COUNT}'"), "32"),
    "functions in functions": (
        "a.yaml",
        lambda: build_yaml(f"log: '{'${trim(' * COUNT}{')}' * COUNT}'"),
        "nested more than",
    ),
    "open functions": ("a.yaml", lambda: build_yaml(f"log: '{'${' * COUNT}'"), "a.yaml:4:"),
    "unknown steps": ("a.yaml", lambda: FROM + repeat("      - step#x: {}\n"), "unknown step"),
    "unknown step options": ("a.yaml", lambda: build_yaml("log: {" + repeat("key#: 1, ") + "}"), "unknown log option"),
    "unknown URI options": ("a.yaml", lambda: build_yaml("to: seda:a?" + repeat("key#=1&")), "unknown seda option"),
    "unknown attributes": ("a.xml", lambda: build_xml("<log " + repeat('key#="1" ') + "/>"), "2000 attributes"),
    "unknown options": ("a.properties", lambda: repeat("camel.main.key#=1\n"), "unknown camel.* option"),
    "unknown placeholders": ("a.yaml", lambda: FROM + repeat("      - log: '{{key#}}'\n"), "unknown placeholder"),
    "a long unknown name": ("a.yaml", lambda: build_yaml("to: " + "x" * 10 * COUNT + ":a"), "a.yaml:4:"),
}

ACCEPTED = {
    "steps": ("a.yaml", lambda: FROM + repeat("      - setHeader: {name: h#, simple: '${body} #'}\n")),
    "steps in XML": ("a.xml", lambda: build_xml(repeat('<log message="#"/>\n'))),
    "routes": ("a.yaml", lambda: repeat("- from: {uri: 'direct:a#', steps: [{to: 'seda:a#'}]}\n", COUNT // 2)),
    "anchors": ("a.yaml", lambda: FROM + repeat("      - log: &a# x\n      - log: *a#\n", COUNT // 2)),
    "branches": ("a.yaml", lambda: build_yaml("choice: {when: [" + repeat("{header: h#, steps: [{log: x}]}, ") + "]}")),
    "functions": ("a.yaml", lambda: build_yaml("log: '" + repeat("${header.h#} ") + "'")),
    "properties": ("a.properties", lambda: repeat("key#={{key@:x}}\n")),
    "keys in YAML": ("application.yaml", lambda: repeat("key#: x\n")),
    "profiles": ("a.properties", lambda: repeat("camel.threadpool.config[p#].pool-size=2\n", COUNT // 10)),
    "a continued line": ("a.properties", lambda: "key=" + "x\\\n" * 10 * COUNT),
}


def check_file(drover, name, build_content, status):
    drover.write("other.yaml", "- from: {uri: 'direct:other', steps: [{log: a}]}")
    drover.write(name, build_content())
    return drover("check", "other.yaml", name, status=status, preexec_fn=set_resource_limits)


@pytest.mark.parametrize("case", REJECTED)
def test_is_rejected(drover, case):
    name, build_content, expected = REJECTED[case]
    output = check_file(drover, name, build_content, 2)
    assert expected in output[:2000] and len(output) < 1 << 20


@pytest.mark.parametrize("case", ACCEPTED)
def test_is_accepted(drover, case):
    assert "valid" in check_file(drover, *ACCEPTED[case], 0)
