"""Bad input exits with status 2, naming the location and the closest valid name. No route starts and no file moves."""

import pytest

VALID_ROUTE = """\
- from:
    uri: "file:in?initialDelay=0"
    steps:
      - to: "file:out"
"""


def build_route(step, source="direct:a"):
    return f'- from:\n    uri: "{source}"\n    steps:\n      - {step}\n'


CASES = {
    "step": (build_route("setBdy: {constant: x}"), "", 'z.yaml:4:9: unknown step "setBdy"; did you mean "setBody"?'),
    "step option": (
        build_route("threads: {poolSise: 2}"),
        "",
        'z.yaml:4:19: unknown threads option "poolSise"; did you mean "poolSize"?',
    ),
    "endpoint option": (
        build_route("log: x", "timer:t?perod=5"),
        "",
        'z.yaml:2:10: unknown timer option "perod"; did you mean "period"?',
    ),
    "component": (build_route("to: sead:a"), "", 'z.yaml:4:13: unknown component "sead"; did you mean "seda"?'),
    "language": (build_route("setBody: {groovy: x}"), "", 'z.yaml:4:19: unknown setBody option "groovy"'),
    "function": (build_route("log: ${bdy}"), "", 'z.yaml:4:14: unknown simple function "bdy"; did you mean "body"?'),
    "profile": (
        build_route("threads: {executorService: bgi}"),
        "camel.threadpool.config[big].pool-size=2",
        'z.yaml:4:36: unknown thread pool or profile "bgi"; did you mean "big"?',
    ),
    "number": (build_route("threads: {poolSize: 1o}"), "", 'z.yaml:4:29: poolSize: "1o" is not an integer'),
    "sizes": (build_route("threads: {poolSize: 5, maxPoolSize: 2}"), "", "z.yaml:4:9: "),
    "duration": (build_route("delay: {constant: soon}"), "", 'z.yaml:4:9: "soon" is not a duration'),
    "tab": ("- from:\n\turi: x\n", "", "indented with a tab"),
    "no-break space": ("- from:\n    uri:\u00a0x\n    steps: []\n", "", "a no-break space"),
    "syntax": ("- from:\n\turi: x\n", "", "z.yaml:2:1: "),
    "no dash": ("from:\n  uri: direct:a\n", "", "z.yaml:1:1: a route file is a list"),
    "twice": (build_route("log: {message: a, message: b}"), "", 'z.yaml:4:27: log has the option "message" twice'),
    "consumers": (build_route("log: a") + build_route("log: b"), "", "z.yaml:5:3: direct:a already has a consumer"),
    "order": (
        "- route: {startupOrder: 1, from: {uri: 'direct:a', steps: [{log: a}]}}\n"
        "- route: {startupOrder: 1, from: {uri: 'direct:b', steps: [{log: a}]}}\n",
        "",
        'z.yaml:2:10: "route2" and "route3" both have the startupOrder 1',
    ),
    "option": (
        "",
        "\ncamel.threadpool.pool-sise=2",
        'application.properties:2:1: unknown camel.* option "threadpool.pool-sise"; '
        'did you mean "threadpool.pool-size"?',
    ),
    "option's number": ("", "camel.threadpool.pool-size=ten", 'application.properties:1:28: pool-size: "ten" is not'),
    "option's sizes": ("", "camel.threadpool.pool-size=-4", "application.properties:1:28: "),
    "policy": ("", "camel.threadpool.rejected-policy=Abrot", 'did you mean "abort"?'),
    "factory": (
        "",
        "drover.threadpool.factory=fixd",
        'application.properties:1:27: unknown thread pool factory "fixd"; did you mean "fixed"?',
    ),
    "strategy": ("", "drover.shutdown.strategy=delayd", 'did you mean "delayed"?'),
    "broken plugin": (
        "",
        "drover.plugin-path=plugins\ndrover.threadpool.factory=broken",
        "plugins/drover-pool-broken.so: ",
    ),
    "abandoned-to": ("", "drover.shutdown.abandoned-to=seda:a", "application.properties:1:30: abandoned-to cannot"),
}


@pytest.mark.parametrize("case", CASES)
def test_is_refused_before_anything_starts(drover, case):
    routes, options, expected = CASES[case]
    drover.write("routes/a.yaml", VALID_ROUTE)
    drover.write("routes/z.yaml", routes)
    drover.write("routes/application.properties", options)
    drover.write("plugins/drover-pool-broken.so", "not a library")
    input_file = drover.write("in/file", "x")

    output = drover("run", "routes", "--max-seconds", 5, status=2)
    assert expected in output
    assert "Started" not in output and input_file.exists() and not (drover.directory / "out").exists()
    assert drover("check", "routes", status=2) == output


def test_all_errors_are_reported_together(drover):
    drover.write(
        "a.yaml", build_route("lgo: x") + "      - to: nowhere:a\n" + build_route("setBody: {}", "seda:b?sise=1")
    )
    assert [line.split(": ")[0] for line in drover("check", "a.yaml", status=2).splitlines()] == [
        "a.yaml:4:9",
        "a.yaml:5:13",
        "a.yaml:7:10",
        "a.yaml:9:9",
    ]


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ((), "Usage:"),
        (("rn",), 'did you mean "run"?'),
        (("run",), "expected a route file"),
        (("run", "missing.yaml"), "missing.yaml: No such file"),
        (("run", "."), "no routes found"),
        (("run", ".", "-p", "novalue"), '"novalue" is not KEY=VALUE'),
        (("run", ".", "--max-seconds", "x"), "--max-seconds"),
        (("run", ".", "--log-format", "xml"), "text or json"),
        (("run", "/dev/zero"), "at most 64 MiB"),
        (("inspect", "sead"), 'did you mean "seda"?'),
    ],
)
def test_bad_usage(drover, arguments, expected):
    assert expected in drover(*arguments, status=2)


def test_bad_environment_variable_is_named(drover):
    drover.write("a.yaml", VALID_ROUTE)
    assert "environment variable CAMEL_THREADPOOL_POOL_SIZE: " in drover(
        "check", "a.yaml", status=2, env={"CAMEL_THREADPOOL_POOL_SIZE": "many"}
    )
