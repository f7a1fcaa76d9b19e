"""Tests of the small components (log, direct, seda, timer), run through the drover command."""

import re

import pytest

from command import SANITIZED, get_test_size


def write_route(drover, steps):
    """Writes a route that runs `steps` on a single message."""
    return drover.write("route.yaml", f"- from: {{uri: 'timer:t?delay=0&repeatCount=1', steps: [{steps}]}}")


@pytest.mark.parametrize(
    "options, expected_line",
    [
        ("", "Exchange[ExchangePattern: InOnly, BodyType: java.util.ArrayList, Body: [1, 2]]"),
        ("showVariables=true", "Exchange[Variables: {v=1}, BodyType: java.util.ArrayList, Body: [1, 2]]"),
        ("style=Tab", "Exchange[\tBodyType: java.util.ArrayList\tBody: [1, 2]]"),
        ("style=Fixed", "Exchange[\tBodyType            java.util.ArrayList\tBody                [1, 2]]"),
        (
            "showCaughtException=true",
            "Body: [1, 2], CaughtExceptionType: java.lang.IllegalStateException, CaughtExceptionMessage: bad]",
        ),
        ("groupSize=1", "Received: 1 messages so far. Last group took: "),
    ],
)
def test_log_writes_what_camel_does(drover, options, expected_line):
    route = write_route(
        drover,
        f"""
        {{setVariable: {{name: v, constant: 1}}}}, {{setBody: {{simple: '${{list(1,2)}}'}}}},
        {{doTry: {{steps: [{{throwException: {{exceptionType: java.lang.IllegalStateException, message: bad}}}}],
                 doCatch: [{{exception: [java.lang.Exception], steps: [{{to: 'log:a?{options}'}}]}}]}}}}""",
    )
    assert expected_line in drover("run", route, "--max-messages", 1)


def test_log_reports_throughput_by_interval(drover):
    route = write_route(
        drover, "{loop: {constant: 2, steps: [{to: 'log:a?groupInterval=50'}, {delay: {constant: 60}}]}}"
    )
    assert "Received: 2 new messages, with total 2 so far" in drover("run", route, "--max-messages", 1)


def test_unsupported_option_is_accepted_as_false(drover):
    route = drover.write("route.yaml", "- route: {trace: False, from: {uri: 'timer:t', steps: [{log: a}]}}")
    assert "valid" in drover("check", route, "-p", "camel.main.tracing=false")
    assert '"main.tracing" is not supported, except as false' in drover(
        "check", route, "-p", "camel.main.tracing=true", status=2
    )


def test_legacy_xml_syntax(drover):
    route = drover.write(
        "route.xml",
        """<route><from uri="timer:t?delay=0&amp;repeatCount=1"/>
      <setBody><constant>polled</constant></setBody><to uri="seda:q"/><setBody><constant>own</constant></setBody>
      <throttle maximumRequestsPerPeriod="3"><delay><constant>1</constant><pollEnrich uri="seda:q"/></delay></throttle>
      <log message="it is ${body}"/></route>""",
    )
    assert "it is polled" in drover("run", route, "--max-messages", 1)


@pytest.mark.skipif(SANITIZED, reason="the sanitizers keep freed memory")
@pytest.mark.parametrize(
    "steps",
    [
        "{toD: 'direct:NAME?block=false&failIfNoConsumers=false'}",
        "{toD: 'seda:NAME?discardIfNoConsumers=true'}",
        "{pollEnrich: {simple: 'seda:NAME', timeout: 0}}",
    ],
)
def test_dynamic_endpoint_names_do_not_leak_memory(drover, steps):
    def measure_peak_kib(count):
        route = write_route(
            drover,
            f"{{loop: {{constant: {count}, steps: [{steps}]}}}}, {{log: done}}".replace(
                "NAME", "n${exchangeProperty.CamelLoopIndex}"
            ),
        )
        running = drover.start("run", route)
        running.wait_for_line("- done")
        return running.get_peak_rss_kib()

    assert measure_peak_kib(get_test_size(60_000, 300_000)) - measure_peak_kib(5000) < 2048


def test_breadcrumb_id_is_propagated(drover):
    drover.write("words.properties", "word=crumb")
    route = drover.write(
        "route.xml",
        """<beans><property-placeholder location="classpath:words.properties"/>
      <camelContext useBreadcrumb="true">
        <route><from uri="timer:t?delay=0&amp;repeatCount=1"/><log message="id ${exchangeId}"/>
          <to uri="seda:q"/></route>
        <route><from uri="seda:q"/><log message="{{word}} ${header.breadcrumbId}"/></route>
      </camelContext></beans>""",
    )
    assert re.search(r"- id (\S+)\n.*- crumb \1\n", drover("run", route, "--max-messages", 2), re.DOTALL)


def test_a_server_cannot_be_polled(drover):
    route = write_route(drover, "{pollEnrich: {constant: 'platform-http:/a'}}")
    assert "can only be the source of a route" in drover("check", route, status=2)


def test_route_start_keeps_a_manually_set_pool_size(drover):
    running = drover.start(
        "run",
        drover.write(
            "route.yaml",
            """
        - from: {uri: 'seda:a', steps: [{log: a}]}
        - route: {id: late, autoStartup: false, from: {uri: 'seda:b', steps: [{log: b}]}}""",
        ),
    )
    running.wait_for_line("Started in")
    drover("ctl", running.process.pid, "set", "pool/routes", "pool-size=7")
    drover("ctl", running.process.pid, "route", "start", "late")
    assert drover("ctl", running.process.pid, "get", "pool/routes", "pool-size").split()[-1] == "7"
