"""Checks that the manual's samples compile or load, and that its links resolve. tests/bindings runs the samples in
Python, JavaScript, Lua and Vala."""

import contextlib
import http.client
import re
import shlex
import subprocess

import pytest
import yaml

from command import BUILD, ROOT, SANITIZED, TEST_TIMEOUT, wait_until
from instances import Instance

pytestmark = pytest.mark.skipif(SANITIZED, reason="an uninstrumented program cannot load a sanitized library")

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MINIMAL_ROUTE = "- from: {uri: 'direct:a', steps: [{log: a}]}"


def extract_code_blocks(page, language=r"\w*"):
    """Returns the text of each fenced code block in `page` whose language matches the pattern `language`."""
    return re.findall(f"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def collect_samples(language, predicate=lambda text: True):
    """Returns a test parameter for each code block in `language` that satisfies `predicate`."""
    return [
        pytest.param(text, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, text in enumerate(extract_code_blocks(page, language))
        if predicate(text)
    ]


def find_commands(prefix_pattern):
    """Returns the arguments of each command line in a code block that starts with `prefix_pattern`."""
    return [
        shlex.split(line, comments=True)
        for page in PAGES
        for text in extract_code_blocks(page)
        for line in re.findall(rf"^(?:\$ )?({prefix_pattern}.*)", text, re.M)
    ]


def get_anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall("^#+ (.*)", page.read_text(), re.M)
    }


@pytest.mark.parametrize("text", collect_samples("c"))
def test_c_sample_compiles(drover, text):
    """A sample with a main function is also run. If it reads argv, it must print one line per argument."""
    has_main = "\nmain (" in text
    source = drover.write("sample.c", text if has_main else "#include <drover/drover.h>\n" + text)
    script = f"cd {shlex.quote(str(source.parent))} && cc -Wall -Werror {source.name} " + (
        "$(pkg-config --cflags --libs drover-1.0) && ./a.out one two"
        if has_main
        else "-Wno-unused-function -c $(pkg-config --cflags drover-1.0)"
    )
    result = subprocess.run(["meson", "devenv", "-C", BUILD, "sh", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "argv" not in text or len(result.stdout.splitlines()) == 2


@pytest.mark.parametrize("text", collect_samples("yaml", lambda text: text.startswith("- ")))
def test_yaml_sample_is_valid(drover, text):
    if not text.startswith(("- from", "- route")):
        text = "- from:\n    uri: direct:a\n    steps:\n" + re.sub("(?m)^", "      ", text)
    route = drover.write("route.yaml", text)
    assert "valid" in drover("check", route, "-p", "camel.threadpool.config[workers].pool-size=2")


@pytest.mark.parametrize("text", collect_samples("xml", lambda text: "<route" in text))
def test_xml_sample_is_valid(drover, text):
    assert "valid" in drover("check", drover.write("route.xml", text))


@pytest.mark.parametrize("text", collect_samples("properties"))
def test_properties_sample_is_valid(drover, text):
    drover.write("application.properties", text)
    drover.write("route.yaml", MINIMAL_ROUTE)
    assert "valid" in drover("check", ".", env=dict.fromkeys(re.findall(r"{{env:(\w+)}}", text), "secret"))


@pytest.mark.parametrize("arguments", find_commands(r"drover run \S+ -p "), ids=" ".join)
def test_command_line_options_are_valid(drover, arguments):
    route = drover.write("route.yaml", MINIMAL_ROUTE)
    assert "valid" in drover("check", route, *arguments[3:])


def test_operating_commands_control_an_instance(drover):
    shop = Instance(drover, options=["work=0"])
    for arguments in find_commands("drover (?:ps +#|ctl shop set)"):
        drover(*arguments[1:])
    assert shop.ctl("get", "pool/pricing", "pool-size") + shop.ctl("get", "shutdown", "timeout") == "8\n300\n"
    drover(*find_commands("drover ctl shop stop")[0][1:])
    assert shop.running.wait() == 0


def test_kubernetes_probes_succeed(drover):
    pod = yaml.safe_load(extract_code_blocks(ROOT / "docs/monitoring.md", "yaml")[0])
    variables = {variable["name"]: variable["value"] for variable in pod["env"]}
    route = drover.write("route.yaml", MINIMAL_ROUTE)
    assert "valid" in drover("check", route, env=variables)

    running = drover.start(
        "run",
        route,
        "-p",
        "drover.management.metrics.host=127.0.0.1",
        env={name: "0" if value.isdigit() else value for name, value in variables.items()},
    )
    running.wait_for_line("Started in")
    address = re.search(r"http://(127\.0\.0\.1:\d+)/metrics", running.output)[1]

    def get_probe_status(name):
        with contextlib.closing(http.client.HTTPConnection(address, timeout=TEST_TIMEOUT)) as connection:
            connection.request("GET", pod[name]["httpGet"]["path"])
            return connection.getresponse().status

    wait_until(lambda: get_probe_status("livenessProbe") == get_probe_status("readinessProbe") == 200)


def test_getting_started_route_copies_a_file(drover):
    page = ROOT / "docs/getting-started.md"
    drover.write("shop/lines.yaml", extract_code_blocks(page, "yaml")[0])
    drover.write("shop/application.properties", extract_code_blocks(page, "properties")[0])
    drover.write("inbox/a", "one\ntwo\n")
    running = drover.start("run", "shop")
    wait_until((drover.directory / "inbox/.camel/a").exists)
    assert "fixed" in drover("ctl", "shop", "pools")
    running.send_signal()
    assert running.wait() == 0 and running.count("a: one") == running.count("a: two") == 1
    assert (drover.directory / "outbox/a").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    prose = re.sub("```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in get_anchors(target)), (path, anchor)


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
