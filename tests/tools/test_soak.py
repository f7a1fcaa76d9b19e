"""Memory, thread and descriptor counts stay constant under mixed routes with failures, reloads and pool resizes.

DROVER_SOAK_SECONDS sets how long it runs.
"""

import itertools
import os
import re
import statistics
import time
from pathlib import Path

import pytest

from command import SANITIZED, get_test_size, wait_until

SECONDS = float(os.environ.get("DROVER_SOAK_SECONDS", get_test_size(2, 30)))
# Pools, thread stacks and the allocator need a few hundred rounds to reach their high-water marks.
STEADY_STATE_ROUNDS = 256
STEADY_STATE_TOLERANCE = {"descriptors": 2, "threads": 10, "KiB": 2048}
WARM_UP_TOLERANCE = {"descriptors": 2, "threads": 14, "KiB": 5120}
# The virtual factory starts a spare carrier whenever the kernel preempts a busy one, and keeps its descriptors for
# reuse. Their number therefore depends on the load, up to this limit.
SPARE_CARRIERS = 2
DESCRIPTORS_PER_CARRIER = 2
ROUTES = """
- errorHandler: {deadLetterChannel: {deadLetterUri: 'seda:dead', redeliveryPolicy: {maximumRedeliveries: 1,
                                                                                  redeliveryDelay: 2}}}
- route:
    id: inbox
    from:
      uri: 'file:in?initialDelay=0&delay=10&delete=true'
      steps:
        - split: {tokenize: "\\n", streaming: true, executorService: shared, steps: [{to: 'seda:lines'}]}
        - to: 'file:out?forceWrites=false'
- route:
    id: lines
    from:
      uri: 'seda:lines?concurrentConsumers=3&size=50'
      steps:
        - setHeader: {name: round, constant: 'ROUND'}
        - setHeader: {name: price, jsonpath: $.price}
        - filter: {simple: '${header.price} == 3', steps: [{throwException: {exceptionType: java.io.IOException}}]}
        - wireTap: 'seda:${exchangeId}?discardIfNoConsumers=true'
        - multicast:
            parallelProcessing: true
            timeout: 5000
            steps: [{delay: {constant: 1}}, {to: 'direct:count'}]
- route:
    id: count
    from:
      uri: 'direct:count'
      steps:
        - throttle: {constant: 100000}
        - aggregate:
            correlationExpression: {header: price}
            aggregationStrategy: GroupedBodyAggregationStrategy
            completionSize: 7
            completionTimeout: 20
            forceCompletionOnStop: true
            steps: [{setBody: {constant: <a>1</a>}}, {setBody: {xpath: /a/text()}}]
- route: {id: dead, from: {uri: 'seda:dead', steps: [{setProperty: {name: why, simple: '${exception.message}'}}]}}
- route:
    id: ticks
    from: {uri: 'timer:t?period=5', steps: [{threads: {poolSize: 2}}, {setBody: {constant: 'not JSON'}},
                                            {to: {uri: 'seda:lines', pattern: InOut}}]}
"""
LINES = "".join(f'{{"price": {number % 10}}}\n' for number in range(100))


def sample_usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "KiB": int(re.findall(r"RssAnon:\s*(\d+)", status)[0]),
        "threads": len(os.listdir(f"/proc/{pid}/task")),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


@pytest.mark.parametrize("factory", ["platform", "virtual"])
def test_resource_usage_is_stable(drover, factory):
    drover.write(
        "application.properties",
        f"drover.threadpool.factory={factory}\ncamel.threadpool.config[shared].factory=platform\n"
        f"drover.threadpool.virtual.spare-carriers={SPARE_CARRIERS}\n"
        # Small pools reach their maximum sizes in the first rounds.
        "camel.threadpool.pool-size=3\ncamel.threadpool.max-pool-size=3\n",
    )
    drover.write("pool.xml", '<camel><threadPool id="shared" poolSize="2" maxPoolSize="8"/></camel>')
    drover.write("routes.yaml", ROUTES)
    running = drover.start("run", ".")
    running.wait_for_line("Started in")
    pid, deadline, samples = running.process.pid, time.monotonic() + SECONDS, []

    for round_number in itertools.count():
        names = [f"{round_number}-{number}" for number in range(10)]
        for name in names:
            drover.write(f"staged/{name}", LINES).rename(drover.directory / "in" / name)
        drover.write(
            "routes.yaml",
            ROUTES.replace("ROUND", str(round_number)).replace(
                "completionSize: 7", f"completionSize: {5 + round_number % 3}"
            ),
        )
        drover("ctl", pid, "reload")
        drover("ctl", pid, "set", "pool/shared", f"pool-size={1 + round_number % 8}")
        wait_until(lambda: not os.listdir(drover.directory / "in"))
        for name in names:
            assert (drover.directory / "out" / name).read_text() == LINES
            (drover.directory / "out" / name).unlink()

        samples.append(sample_usage(pid))
        assert not running.count("ERROR") and not running.count("Abandoned"), running.output
        running.lines.clear()
        del drover.processes[1:]
        if time.monotonic() > deadline and len(samples) >= (4 if SANITIZED else get_test_size(32, STEADY_STATE_ROUNDS)):
            break
        time.sleep(SECONDS / 2000)  # lets worker threads go idle too

    running.send_signal()
    assert running.wait() == 0, running.output

    quarter = len(samples) // 4
    early, late = (
        {name: statistics.median(sample[name] for sample in part) for name in samples[0]}
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"{factory}: {len(samples)} rounds; second quarter {early}; last quarter {late}")
    tolerance = dict(STEADY_STATE_TOLERANCE if len(samples) >= STEADY_STATE_ROUNDS else WARM_UP_TOLERANCE)
    if factory == "virtual":
        tolerance["descriptors"] += SPARE_CARRIERS * DESCRIPTORS_PER_CARRIER
    assert SANITIZED or all(late[name] <= early[name] + tolerance[name] for name in tolerance)
