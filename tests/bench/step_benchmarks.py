"""The step benchmarks: one small route for each step, language and local component, with small and large bodies."""

import json
from collections.abc import Callable
from dataclasses import dataclass

# The workload name of a step benchmark, in a request to route_target.py, is this prefix and a key of STEP_BENCHMARKS.
STEP_WORKLOAD_PREFIX = "step:"

STRATEGY = "'#class:org.apache.camel.processor.aggregate.{}AggregationStrategy'"
INDEX = "${exchangeProperty.CamelLoopIndex}"
# Logs LAST for the final message. Used where processing continues asynchronously, after the loop has ended.
LOG_IF_LAST = f"{{filter: {{simple: '{INDEX} == {{{{last}}}}', steps: [{{log: LAST}}]}}}}"
THROW = "{throwException: {exceptionType: java.lang.IllegalStateException, message: refused}}"

type BodyBuilder = Callable[[int], str]


def build_csv(count: int) -> str:
    return ",".join(f"record{number}" for number in range(count))


def build_xml(count: int) -> str:
    return (
        "<order>"
        + "".join(f'<line id="{n}"><item>part {n}</item><price>{n % 90}</price></line>' for n in range(count))
        + "</order>"
    )


def build_json(count: int) -> str:
    return json.dumps({"lines": [{"id": n, "item": f"part {n}", "price": n % 90} for n in range(count)]})


@dataclass(frozen=True)
class StepBenchmark:
    steps: str  # the body of the loop
    postcondition: str | None  # a Simple predicate that must be true after the loop; None if `steps` logs LAST itself
    count: int = 200_000  # loop iterations
    extra_routes: str = ""
    body: BodyBuilder = build_csv
    size: int = 4  # the number of items in the message body

    def render_routes(self) -> str:
        check = f'{{filter: {{simple: "{self.postcondition}", steps: [{{log: LAST}}]}}}},' if self.postcondition else ""
        return f"""{self.extra_routes}
- from:
    uri: "file:go?initialDelay=0&delay=20&delete=true&synchronous=true"
    steps: [{{convertBodyTo: {{type: String}}}}, {{setHeader: {{name: to, constant: a}}}},
            {{setHeader: {{name: list, constant: 'direct:a,direct:b'}}}}, {{log: BEGIN}},
            {{loop: {{constant: '{{{{count}}}}', steps: [{self.steps}]}}}}, {check} {{log: END}}]
- from: {{uri: 'direct:a', steps: [{{setHeader: {{name: r, constant: a}}}}]}}
- from: {{uri: 'direct:b', steps: [{{setHeader: {{name: r, constant: b}}}}]}}
- from: {{uri: 'direct:tail', steps: [{LOG_IF_LAST}]}}
"""


def define_expression(
    expression: str, comparison: str, count: int = 200_000, body: BodyBuilder = build_csv, size: int = 4
) -> StepBenchmark:
    """Benchmarks `expression`. Its result, followed by `comparison`, must be a true predicate."""
    return StepBenchmark(
        f"{{setHeader: {{name: r, {expression}}}}}", f"${{header.r}} {comparison}", count, body=body, size=size
    )


def define_split(
    expression: str, count: int, size: int, body: BodyBuilder = build_csv, options: str = ""
) -> StepBenchmark:
    is_last = f"${{exchangeProperty.CamelSplitIndex}} == {size - 1} && {INDEX} == {{{{last}}}}"
    check = f"{{filter: {{simple: '{is_last}', steps: [{{log: LAST}}]}}}}"
    return StepBenchmark(f"{{split: {{{expression}, {options} steps: [{check}]}}}}", None, count, body=body, size=size)


def define_aggregate(strategy: str, key: str, size: int) -> StepBenchmark:
    return StepBenchmark(
        f"{{aggregate: {{correlationExpression: {{simple: '{key}'}}, completionSize: {size}, "
        f"eagerCheckCompletion: true, completionPredicate: {{simple: '{INDEX} == {{{{last}}}}'}}, "
        f"aggregationStrategy: {STRATEGY.format(strategy)}, steps: [{{to: 'direct:a'}}]}}}}, {LOG_IF_LAST}",
        None,
        100_000,
    )


IS_A, IS_B = "${header.r} == 'a'", "${header.r} == 'b'"
TO_A_AND_B = "[{to: 'direct:a'}, {to: 'direct:b'}]"

STEP_BENCHMARKS = {
    "set": StepBenchmark(
        "{setHeader: {name: x, constant: 1}}, {setProperty: {name: y, header: x}}, {removeHeader: x}, "
        "{setVariable: {name: z, exchangeProperty: y}}, {removeProperty: y}",
        "${variable.z} == 1",
    ),
    "remove-headers": StepBenchmark(
        "{setHeader: {name: x1, constant: 1}}, {removeHeaders: 'x*'}", "${header.x1} == null", 100_000
    ),
    "choice": StepBenchmark(
        "{choice: {when: [{simple: \"${body} contains 'none'\", steps: [{to: 'direct:b'}]}], "
        "otherwise: {steps: [{to: 'direct:a'}]}}}",
        IS_A,
    ),
    "validate": StepBenchmark("{validate: {simple: \"${body} regex '(record[0-9]+,?)+'\"}}", "${body} != null"),
    "convert": StepBenchmark(
        "{convertBodyTo: {type: 'byte[]'}}, {convertBodyTo: {type: String}}", "${body} contains '3'"
    ),
    "convert-large": StepBenchmark(
        "{convertBodyTo: {type: 'byte[]'}}, {convertBodyTo: {type: String}}", "${body} contains '3'", 200, size=100_000
    ),
    "step": StepBenchmark("{step: {steps: [{pipeline: {steps: [{to: 'direct:a'}]}}]}}", IS_A),
    "to-dynamic": StepBenchmark("{toD: 'direct:${header.to}'}", IS_A),
    "recipient-list": StepBenchmark("{recipientList: {header: list}}", IS_B, 50_000),
    "recipient-list-parallel": StepBenchmark("{recipientList: {header: list, parallelProcessing: true}}", IS_B, 20_000),
    "routing-slip": StepBenchmark("{routingSlip: {header: list}}", IS_B, 50_000),
    "multicast": StepBenchmark(f"{{multicast: {{steps: {TO_A_AND_B}}}}}", IS_B, 100_000),
    "enrich": StepBenchmark("{enrich: {constant: 'direct:a'}}", IS_A),
    "poll-enrich": StepBenchmark(
        "{to: 'seda:q'}, {pollEnrich: {constant: 'seda:q', timeout: 1000}}", "${body} != null", 50_000
    ),
    "round-robin": StepBenchmark(
        f"{{loadBalance: {{roundRobinLoadBalancer: {{}}, steps: {TO_A_AND_B}}}}}", "${header.r} != null"
    ),
    "failover": StepBenchmark(
        f"{{loadBalance: {{failoverLoadBalancer: {{}}, steps: [{THROW}, {{to: 'direct:a'}}]}}}}", IS_A, 10_000
    ),
    "wire-tap": StepBenchmark("{wireTap: {uri: 'direct:tail'}}", None, 100_000),
    "threads": StepBenchmark(
        "{to: 'direct:pooled'}",
        IS_A,
        200_000,
        "- from: {uri: 'direct:pooled', steps: [{threads: {poolSize: 2}}, {to: 'direct:a'}]}",
    ),
    "throttle": StepBenchmark("{throttle: {constant: 100000, timePeriodMillis: 1}}, {to: 'direct:a'}", IS_A, 100_000),
    "aggregate": define_aggregate("UseLatest", "${header.to}", 10),
    "aggregate-large": define_aggregate("String", "${header.to}", 10_000),
    "do-try": StepBenchmark(
        f"{{doTry: {{steps: [{THROW}], doCatch: [{{exception: [java.lang.Exception], "
        "steps: [{to: 'direct:a'}]}]}}",
        IS_A,
        50_000,
    ),
    "on-exception": StepBenchmark(
        f"{THROW}, {{to: 'direct:a'}}",
        IS_A,
        5000,
        "- onException: {exception: [java.lang.Exception], continued: {constant: true}, "
        "redeliveryPolicy: {maximumRedeliveries: 2, redeliveryDelay: 0}}",
    ),
    "on-completion": StepBenchmark(
        "{to: 'seda:q?blockWhenFull=true'}",
        None,
        50_000,
        f"- from: {{uri: 'seda:q', steps: [{{onCompletion: {{steps: [{LOG_IF_LAST}]}}}}, {{to: 'direct:a'}}]}}",
    ),
    "seda-reply": StepBenchmark(
        "{to: {uri: 'seda:q', pattern: InOut}}", IS_A, 20_000, "- from: {uri: 'seda:q', steps: [{to: 'direct:a'}]}"
    ),
    "seda-consumers": StepBenchmark(
        "{to: 'seda:q?blockWhenFull=true'}",
        None,
        100_000,
        f"- from: {{uri: 'seda:q?concurrentConsumers=8', steps: [{LOG_IF_LAST}]}}",
    ),
    "seda-topic": StepBenchmark(
        "{to: 'seda:q?blockWhenFull=true'}",
        None,
        50_000,
        f"- from: {{uri: 'seda:q?multipleConsumers=true', steps: [{LOG_IF_LAST}]}}\n"
        "- from: {uri: 'seda:q?multipleConsumers=true', steps: [{to: 'direct:a'}]}",
    ),
    "log": StepBenchmark("{log: 'got ${body}'}", "${body} != null", 20_000),
    "log-endpoint": StepBenchmark("{to: 'log:a?showHeaders=true'}", "${body} != null", 10_000),
    "file-append": StepBenchmark("{to: 'file:out?fileName=all&fileExist=Append'}", "${body} != null", 10_000),
    "file-large": StepBenchmark("{to: 'file:out'}", "${body} != null", 100, size=100_000),
    "split": define_split("simple: '${body}'", 30_000, 4),
    "split-large": define_split("tokenize: ','", 2, 100_000, options="streaming: true,"),
    "split-xml": define_split("tokenize: {token: line, xml: true}", 3, 10_000, build_xml, "streaming: true,"),
    "split-xpath": define_split("xpath: /order/line", 5, 2000, build_xml),
    "split-jsonpath": define_split("jsonpath: '$.lines[*]'", 5, 10_000, build_json),
    "simple": define_expression("simple: 'to ${header.to}: ${body} (${routeId})'", "contains 'record3'"),
    "simple-large": define_expression("simple: '<${body}>'", "contains 'record99999'", count=1000, size=100_000),
    "simple-date": define_expression("simple: '${date:now:yyyy-MM-dd HH:mm:ss.SSS}'", "contains ':'"),
    "simple-methods": define_expression("simple: '${body.substring(2).toUpperCase().length()}'", "== 29", count=20_000),
    "simple-replace-large": define_expression(
        "simple: '${replace(record,box)}'", "contains 'box99'", count=50, size=100_000
    ),
    "simple-regex-large": define_expression(
        "simple: \"${body.replaceAll('[0-9]+','n')}\"", "contains 'recordn'", count=10, size=100_000
    ),
    "simple-uuid": define_expression("simple: '${uuid(random)} ${exchangeId}'", "contains '-'"),
    "simple-search-large": StepBenchmark(
        "{filter: {simple: \"${body} contains 'record99999'\", steps: [{to: 'direct:a'}]}}", IS_A, 200, size=100_000
    ),
    "xpath": define_expression(
        "xpath: {expression: '/order/line[@id=3]/price', resultType: String}", "== 3", count=2000, body=build_xml
    ),
    "xpath-large": define_expression(
        "xpath: {expression: 'count(//line[price > 44])', resultType: String}",
        "== 4500",
        count=5,
        body=build_xml,
        size=9000,
    ),
    "jsonpath": define_expression("jsonpath: '$.lines[3].price'", "== 3", count=20_000, body=build_json),
    "jsonpath-large": define_expression(
        "jsonpath: '$.lines[?(@.id == 8999)].item'", "contains 'part 8999'", count=10, body=build_json, size=9000
    ),
}
