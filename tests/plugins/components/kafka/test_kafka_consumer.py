"""Ordering, offset commits, failures and group membership of the Kafka consumer, against a real broker."""

import random
import re
import signal
import time

import pytest

import jvm
from command import SANITIZED, get_logged_messages, get_test_size, stop_process, wait_until
from faults import ReadinessProbe

LOG_ROUTE = '- from: {uri: "kafka:{{source}}%s", steps: [log: "got ${body}"]}'
LONG_DELAY = "{constant: 600000}"
SHORT_SHUTDOWN_OPTIONS = ("-p", "camel.main.shutdown-timeout=1")


def group_by_key(lines):
    groups = {}
    for key, body in map(str.split, lines):
        groups.setdefault(key, []).append(body)
    return groups


@pytest.mark.parametrize("option", ["drover.threadpool.factory=platform", "camel.threads.virtual.enabled=true"])
def test_per_key_order_is_preserved_across_pools_and_delays(kafka, option):
    generator = random.Random(option)
    record_count = get_test_size(1500, 20_000)
    records = [f"k{generator.randrange(20)}\t{index}:{generator.randrange(50)}" for index in range(record_count)]
    kafka.fill_source(records)
    running = kafka.start(
        """
- from:
    uri: kafka:{{source}}?consumersCount=3
    steps:
      - threads: {poolSize: 8}
      - filter: {simple: "${body} endsWith ':0'", steps: [delay: {constant: 2}]}
      - log: "got ${header.CamelKafkaKey} ${body}"
      - to: kafka:{{sink}}
""",
        "-p",
        option,
        "--max-messages",
        len(records),
    )
    assert running.wait() == 0, running.output[-4000:]
    assert group_by_key(get_logged_messages(running, "got")) == group_by_key(records)
    assert group_by_key(kafka.broker.read(kafka.sink, "%k %s")) == group_by_key(records)
    assert kafka.read_uncommitted() == []


@pytest.mark.parametrize("messages, polls", [(1, 2), (2, 1)])
def test_each_poll_gets_the_next_record(kafka, messages, polls):
    kafka.fill_source(["k\ta", "k\tb", "k\tc"])
    running = kafka.start(
        '- from: {uri: "timer:t?delay=0&period=1&repeatCount=%d", steps: [loop: {constant: %d, '
        'steps: [pollEnrich: {constant: "kafka:{{source}}"}, log: "got ${body}"]}]}' % (messages, polls),
        "--max-messages",
        messages,
    )
    assert running.wait() == 0, running.output
    assert get_logged_messages(running, "got") == ["a", "b"] and kafka.read_uncommitted() == ["c"]


def test_a_forced_shutdown_does_not_commit_a_polled_record(kafka):
    kafka.fill_source(["k\ta"])
    running = kafka.start(
        '- from: {uri: "timer:t?delay=0&repeatCount=1", steps: [pollEnrich: {constant: '
        '"kafka:{{source}}"}, log: "got ${body}", delay: %s]}' % LONG_DELAY,
        *SHORT_SHUTDOWN_OPTIONS,
    )
    running.wait_for_line("got a")
    stop_process(running, 3)
    assert kafka.read_uncommitted() == ["a"]


def test_members_run_concurrently_on_named_threads(kafka):
    running = kafka.start(
        '- from: {uri: "kafka:{{source}}?consumersCount=4", steps: [log: "got ${body}", delay: %s]}' % LONG_DELAY
    )

    def get_assignments():
        latest = dict(re.findall(r"(#\d+) - KafkaConsumer\[%s\]\] kafka - (.*)" % kafka.source, running.output))
        return sorted(latest.values())

    wait_until(lambda: get_assignments() == [f"Took {kafka.source}-{partition}" for partition in range(4)])
    for partition in range(4):
        kafka.fill_source([f"first{partition}", "second"], "-p", str(partition))
    running.wait_for_line("got first", 4)
    assert not running.count("got second")


def test_routing_continues_before_a_send_is_confirmed_but_the_commit_waits(kafka):
    records = [f"{number:03}" for number in range(200)]
    kafka.fill_source(f"key\t{record}" for record in records)
    route = '- from: {uri: "kafka:{{source}}", steps: [to: "kafka:{{sink}}?%s", log: "sent ${body}"]}'
    unreachable_brokers, readiness = f"brokers={jvm.LOOPBACK}:{jvm.free_ports(1)[0]}", ReadinessProbe()

    running = kafka.start(route % unreachable_brokers, *SHORT_SHUTDOWN_OPTIONS, *readiness.options)
    running.wait_for_line("sent", len(records))
    readiness.wait_until_unready("no connection to")
    start_time = time.monotonic()
    stop_process(running, 3)
    assert time.monotonic() - start_time < 9, "shutdown must not wait for the pools' 10 s timeout"
    assert kafka.read_uncommitted() == records
    assert f"0 completed, 0 failed, {len(records)} abandoned" in running.output

    running = kafka.start(route % "", "--max-messages", len(records))
    assert running.wait() == 0, running.output
    assert kafka.broker.read(kafka.sink) == records and kafka.read_uncommitted() == []


def test_sends_wait_for_buffer_space(kafka):
    kafka.fill_source(["x" * 1000] * 300, "-p", "0")
    route = '- from: {uri: "kafka:{{source}}", steps: [to: "kafka:{{sink}}?bufferMemorySize=5000&%s", log: "sent it"]}'
    unreachable_brokers = f"brokers={jvm.LOOPBACK}:{jvm.free_ports(1)[0]}"
    running = kafka.start(route % f"maxBlockMs=50&{unreachable_brokers}", *SHORT_SHUTDOWN_OPTIONS)
    running.wait_for_line("timed out after 50 ms waiting for space in the Kafka send buffer")
    stop_process(running, 3)
    assert running.count("sent it") == 4

    assert kafka.start(route % "", "--max-messages", 300).wait() == 0
    assert len(kafka.broker.read(kafka.sink)) == 300


def test_an_offset_waits_for_every_record_before_it(kafka):
    kafka.fill_source("abcdef", "-p", "0")
    running = kafka.start(
        """
- from: {uri: "kafka:{{source}}", steps: [to: "seda:work"]}
- from:
    uri: seda:work?concurrentConsumers=2
    steps:
      - filter: {simple: "${body} == 'c'", steps: [delay: %s]}
      - log: "done ${body}"
"""
        % LONG_DELAY,
        *SHORT_SHUTDOWN_OPTIONS,
    )
    running.wait_for_line("done", 5)
    wait_until(lambda: kafka.read_uncommitted() == list("cdef"))
    stop_process(running, 3)
    assert kafka.read_uncommitted() == list("cdef")


def test_a_slow_route_stops_fetching_and_stays_in_its_group(kafka):
    kafka.fill_source(["first", *["x" * 1000] * get_test_size(60_000, 300_000)], "-p", "0")
    running = kafka.start(
        """
- from:
    uri: kafka:{{source}}?maxPollIntervalMs=1000&sessionTimeoutMs=1000
    steps:
      - filter: {simple: "${body} == 'first'", steps: [delay: {constant: 2200}, log: "got ${body}"]}
      - filter: {simple: "${header.CamelKafkaOffset} == 20000", steps: [log: "got later", delay: %s]}
"""
        % LONG_DELAY
    )
    running.wait_for_line("got later")
    peak = running.get_peak_rss_kib()
    assert SANITIZED or peak < 40 * 1024
    assert (
        get_logged_messages(running, "got") == ["first", "later"]
        and running.count("kafka - ") == running.count("Took") == 1
    )


@pytest.mark.parametrize("assignor", ["RangeAssignor", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"])
def test_a_rebalance_drains_revoked_partitions(kafka, assignor):
    for partition in range(4):
        kafka.fill_source([f"old{partition}"], "-p", str(partition))
    route = (
        """
- from:
    uri: kafka:{{source}}?autoCommitIntervalMs=1h&partitionAssignor=%s
    steps: [log: "got ${body}", to: "seda:a"]
- from: {uri: "seda:a?concurrentConsumers=4", steps: [delay: {constant: "{{wait}}"}, log: "done ${body}"]}"""
        % assignor
    )
    first = kafka.start(route, "-p", "wait=700")
    first.wait_for_line("got old", 4)
    second = kafka.start(route, "-p", "wait=0")
    second.wait_for_line(f"Took {kafka.source}")
    for partition in range(4):
        kafka.fill_source([f"new{partition}"], "-p", str(partition))
    wait_until(lambda: first.count("got new") + second.count("got new") == 4)
    assert [body[:3] for body in get_logged_messages(second, "got")] == ["new", "new"]


def test_a_rebalance_drain_times_out(kafka):
    for partition in range(4):
        kafka.fill_source([f"stuck{partition}"], "-p", str(partition))
    first = kafka.start(
        """
- from: {uri: "kafka:{{source}}?rebalanceDrainMs=100", steps: [log: "got ${body}", to: "seda:a"]}
- from: {uri: "seda:a", steps: [delay: %s]}"""
        % LONG_DELAY
    )
    first.wait_for_line("got stuck", 4)
    kafka.start(LOG_ROUTE % "").wait_for_line("got stuck", 2)
    first.wait_for_line("Rebalance timed out (rebalanceDrainMs) with 4 records")


def test_a_failure_pauses_its_partition_until_a_retry_succeeds(kafka):
    kafka.fill_source(["a", "bad", "c"], "-p", "0")
    blocking_file, readiness = kafka.drover.write("bad", "a file where a directory is needed"), ReadinessProbe()
    running = kafka.start(
        """
- from:
    uri: kafka:{{source}}?failureBackoffMaxMs=80
    steps:
      - to: file:.?fileName=${body}/record
      - log: "got ${body}"
""",
        *readiness.options,
    )
    running.wait_for_line("is paused at offset 1", 4)
    assert re.findall(r"trying again in (\d+) ms", running.output)[:4] == ["20", "40", "80", "80"]
    readiness.wait_until_unready(f"partition 0 of {kafka.source} is paused at offset 1")

    kafka.fill_source(["other"], "-p", "1")
    wait_until(lambda: kafka.read_uncommitted() == ["bad", "c"])
    blocking_file.unlink()
    running.wait_for_line("got c")
    readiness.wait_until_ready()
    stop_process(running)
    assert get_logged_messages(running, "got") == ["a", "other", "bad", "c"] and kafka.read_uncommitted() == []


def test_a_rejected_send_blocks_the_commit_of_its_source(kafka):
    kafka.fill_source(["a"], "-p", "0")
    running = kafka.start("""
- from:
    uri: kafka:{{source}}
    steps:
      - filter:
          simple: "${body} == 'bad'"
          steps: [setHeader: {name: CamelKafkaOverrideTimestamp, constant: 99999999999999}]
      - log: "got ${body}"
      - toD: kafka:${body}-{{sink}}
""")
    wait_until(lambda: kafka.read_uncommitted() == [])
    kafka.fill_source(["bad", "c"], "-p", "0")
    running.wait_for_line("is paused at offset 1", 4)
    stop_process(running)
    assert kafka.read_uncommitted() == ["bad", "c"] and "Invalid timestamp" in running.output
    assert running.count("got c") <= 1, "a later record must not be repeated"
    failure_count = running.count("got bad")
    assert running.count("Failed delivery") == failure_count
    assert f"{1 + running.count('got c')} completed, {failure_count} failed, 0 abandoned" in running.output


def test_a_record_that_fails_late_repeats_no_other_record(kafka):
    records = [str(number) for number in range(get_test_size(200, 30_000))]
    kafka.fill_source(["bad", *records, "last"], "-p", "0")
    blocking_file = kafka.drover.write("bad", "a file where a directory is needed")
    running = kafka.start("""
- from:
    uri: kafka:{{source}}
    steps:
      - choice:
          when: [{simple: "${body} == 'bad'", steps: [to: "seda:late"]}]
          otherwise: {steps: [log: "got ${body}"]}
- from: {uri: "seda:late", steps: [delay: {constant: 100}, to: "file:bad?fileName=record"]}
""")
    running.wait_for_line("is paused at offset 0", 2)
    blocking_file.unlink()
    wait_until(lambda: kafka.read_uncommitted() == [])
    stop_process(running)
    assert get_logged_messages(running, "got") == [*records, "last"]


def test_a_part_whose_send_is_always_rejected_is_stored(kafka):
    kafka.fill_source(["a,bad,c"], "-p", "0")
    running = kafka.start("""
- from:
    uri: kafka:{{source}}
    steps:
      - split:
          tokenize: ","
          steps:
            - filter:
                simple: "${body} == 'bad'"
                steps: [setHeader: {name: CamelKafkaOverrideTimestamp, constant: 99999999999999}]
            - toD: kafka:${body}-{{sink}}
""")
    wait_until(lambda: kafka.read_uncommitted() == [])
    stop_process(running)
    assert "Invalid timestamp" in running.output and "stored" in running.output.lower()


def test_prefetching_is_bounded_in_decompressed_bytes(kafka):
    kafka.fill_source(["x" * 500_000] * 300, "-p", "0", "-z", "zstd")
    running = kafka.start(LOG_ROUTE.replace("${body}", "it") % "")
    running.wait_for_line("got it", 300)
    assert SANITIZED or running.get_peak_rss_kib() < 100 * 1024


def test_each_instance_without_a_group_id_resumes_its_own_group(kafka):
    kafka.drover.write("application.properties", f"camel.component.kafka.brokers={kafka.broker.address}\n")
    route = kafka.drover.write("route.yaml", LOG_ROUTE.replace("{{source}}", kafka.source) % "?fetchWaitMaxMs=20")

    def start_instances(*options):
        return [kafka.drover.start("run", route, "-p", "drover.main.state-directory=state", *options) for _ in range(2)]

    instances = start_instances("--max-messages", 1)
    for running in instances:
        running.wait_for_line(f"Took {kafka.source}-0, ")
    kafka.fill_source(["first"])
    assert [(running.wait(), get_logged_messages(running, "got")) for running in instances] == [(0, ["first"])] * 2

    kafka.fill_source(["while stopped"])
    instances = start_instances()
    for running in instances:
        running.wait_for_line("got while stopped")
    assert [get_logged_messages(running, "got") for running in instances] == [["while stopped"]] * 2


def test_a_failure_that_is_handled_is_committed(kafka):
    kafka.fill_source(["a", "bad", "c"], "-p", "0")
    running = kafka.start(
        """
- errorHandler: {deadLetterChannel: {deadLetterUri: "kafka:{{sink}}"}}
- from:
    uri: kafka:{{source}}
    steps:
      - filter: {simple: "${body} == 'bad'", steps: [throwException: {exceptionType: java.io.IOException, message: x}]}
""",
        "--max-messages",
        3,
    )
    assert running.wait() == 0, running.output
    assert kafka.broker.read(kafka.sink) == ["bad"] and kafka.read_uncommitted() == []


def test_a_new_group_commits_its_start_offset(kafka):
    kafka.fill_source(["before"])
    route = LOG_ROUTE % "?autoOffsetReset=latest&sessionTimeoutMs=1000"
    running = kafka.start(route)
    wait_until(lambda: kafka.read_uncommitted() == [])
    running.send_signal(signal.SIGKILL)
    running.wait()
    kafka.fill_source(["between"])
    running = kafka.start(route, "--max-messages", 1)
    assert running.wait() == 0 and get_logged_messages(running, "got") == ["between"]


def test_start_offset_options(kafka):
    def consume_one(query):
        running = kafka.start(LOG_ROUTE % query, "--max-messages", 1)
        assert running.wait() == 0, running.output
        return get_logged_messages(running, "got")

    kafka.fill_source(["a"], "-p", "0")
    assert consume_one("?autoCommitEnable=false") == consume_one("?groupInstanceId=one") == ["a"]
    assert kafka.read_uncommitted() == [] and consume_one("?seekTo=BEGINNING&groupInstanceId=one") == ["a"]

    running = kafka.start(LOG_ROUTE % "?autoOffsetReset=none&groupId=none")
    running.wait_for_line("no previously committed offset")
    stop_process(running)


def test_topic_lists_patterns_and_missing_topics(kafka):
    kafka.fill_source(["a"])
    kafka.broker.write(kafka.sink, ["b"])
    kafka.broker.write(f"{kafka.sink}-not", ["c"])
    running = kafka.start(
        r"""
- from: {uri: "kafka:{{source}},{{sink}}", steps: [log: "listed ${body}"]}
- from: {uri: kafka, parameters: {topic: '(?:{{sink}})|[\d\-]+\.\w', topicIsPattern: true, groupId: pattern},
         steps: [log: "matched ${body}"]}
- from: {uri: "kafka:new-{{source}}?groupId=new", steps: [log: "new ${body}"]}
""",
        "--max-messages",
        4,
    )
    running.wait_for_line(f"Took new-{kafka.source}-0")
    kafka.broker.write(f"new-{kafka.source}", ["d"])
    assert running.wait() == 0, running.output
    assert [sorted(get_logged_messages(running, word)) for word in ("listed", "matched", "new")] == [
        ["a", "b"],
        ["b"],
        ["d"],
    ]


def test_a_pattern_does_not_match_internal_topics(kafka):
    running = kafka.start(LOG_ROUTE.replace("{{source}}", "(__.*|{{source}})") % "?topicIsPattern=true")
    running.wait_for_line("Took ")
    stop_process(running)
    assert f"Took {kafka.source}-0" in running.output and "__consumer_offsets" not in running.output


def test_a_route_restart_does_not_duplicate_records(kafka):
    records = [str(number) for number in range(600)]
    kafka.fill_source(records, "-p", "0")
    running = kafka.start("""
- route:
    id: reader
    from:
      uri: kafka:{{source}}?autoCommitIntervalMs=1h
      steps:
        - log: "got ${body}"
        - filter: {simple: "${body} endsWith '50'", steps: [wireTap: "direct:restart", delay: {constant: 30}]}
- from:
    uri: direct:restart
    steps: [to: "controlbus:route?routeId=reader&action=restart&restartDelay=0&async=true"]
""")
    running.wait_for_line("got 599")
    running.wait_for_line("Started reader", 3)
    stop_process(running)
    assert get_logged_messages(running, "got") == records


def test_a_forced_shutdown_forwards_abandoned_messages_to_a_topic(kafka):
    running = kafka.start(
        """
- from: {uri: "timer:a?delay=0&repeatCount=1", steps: [setBody: {constant: kept}, log: "got it", delay: %s]}
"""
        % LONG_DELAY,
        "-p",
        f"drover.shutdown.abandoned-to=kafka:{kafka.sink}",
    )
    running.wait_for_line("got it")
    running.send_signal()
    running.wait_for_line("Stopping")
    stop_process(running, 3)
    assert kafka.broker.read(kafka.sink) == ["kept"]
