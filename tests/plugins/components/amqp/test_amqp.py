"""The amqp component against a real broker, with an independent client at the other end."""

import random
import signal
import socket
import struct
import time
import uuid

import pytest
from proton import (
    Message,
    byte,
    char,
    decimal32,
    decimal64,
    decimal128,
    float32,
    int32,
    short,
    symbol,
    timestamp,
    ubyte,
    uint,
    ulong,
    ushort,
)

from amqp_client import DestinationKind
from amqp_fixture import AmqpFixture
from artemis_broker import MAX_DELIVERY_ATTEMPTS, PASSWORD, USER
from command import get_logged_messages, get_test_size, stop_process, wait_until
from faults import ReadinessProbe
from jvm import LOOPBACK, free_ports

COPY_ROUTE = '- from: {uri: "amqp:{{source}}", steps: [log: "got ${body}", to: "amqp:{{sink}}"]}'
ONCE_URI = 'uri: "timer:once?delay=0&repeatCount=1"'
THROW_STEP = "throwException: {exceptionType: java.lang.IllegalStateException, message: broken}"


@pytest.fixture
def fixture(drover):
    return AmqpFixture(drover)


def wrap_in_do_try(step):
    return (
        "doTry: {steps: [" + step + ', log: "got ${body}"], '
        'doCatch: [{exception: java.lang.Exception, steps: [log: "got ${exception}"]}]}'
    )


def force_shutdown(running):
    running.send_signal()
    running.send_forcing_signal()
    assert running.wait() == 3 and "still running" not in running.output, running.output


def test_copies_bodies_of_every_size_in_order(fixture):
    generator = random.Random(1)
    bodies = [None, "", b"", "nul\0 é 🐫", 7]
    lengths = [generator.randrange(1 << generator.randrange(18)) for _ in range(150)]
    for length in [*lengths, get_test_size(1, 30) << 20]:
        bodies.append(generator.choice([generator.randbytes(length), "é" * (length // 2)]))
    fixture.fill_source([Message(body, inferred=isinstance(body, bytes)) for body in bodies])
    fixture.run('- from: {uri: "amqp:queue:{{source}}", steps: [to: "amqp:queue:{{sink}}"]}', len(bodies))
    expected = ["7" if body == 7 else body for body in bodies]
    assert [message.body for message in fixture.client.receive_all(fixture.sink)] == expected
    assert fixture.client.receive_all(fixture.source) == []


def test_headers_are_mapped_and_camel_headers_filtered(fixture):
    identifier = uuid.uuid4()
    properties = {
        "a_DOT_b": "text",
        "n": int32(-5),
        "big": 1 << 40,
        "yes": True,
        "half": 0.5,
        "f": float32(0.1),
        "cAmElFileName": "x",
        "CamelJmsDestinationName": "x",
        "org_DOT_apache_DOT_camel": "x",
        "JMSReplyTo": "x",
    }
    fixture.fill_source(
        [
            Message(
                "a",
                id=identifier,
                correlation_id="c",
                subject="order",
                group_id="g",
                priority=7,
                durable=True,
                creation_time=5,
                properties=properties,
            )
        ]
    )
    running = fixture.run(
        """- from: {uri: "amqp:{{source}}", steps: [log: "got ${headers}",
      setHeader: {name: CamelFileName, constant: mine}, to: "amqp:{{sink}}"]}""",
        1,
    )
    assert dict(pair.split("=") for pair in get_logged_messages(running, "got")[0].strip("{}").split(", ")) == {
        "a.b": "text",
        "n": "-5",
        "big": str(1 << 40),
        "yes": "true",
        "half": "0.5",
        "f": "0.1",
        "CamelMessageTimestamp": "5000",
        "JMSCorrelationID": "c",
        "JMSDeliveryMode": "2",
        "JMSDestination": fixture.source,
        "JMSExpiration": "0",
        "JMSMessageID": f"ID:AMQP_UUID:{identifier}",
        "JMSPriority": "7",
        "JMSRedelivered": "false",
        "JMSTimestamp": "5000",
        "JMSType": "order",
        "JMSXDeliveryCount": "1",
        "JMSXGroupID": "g",
    }
    (copy,) = fixture.client.receive_all(fixture.sink)
    assert copy.properties == {
        "a_DOT_b": "text",
        "n": -5,
        "big": 1 << 40,
        "yes": True,
        "half": 0.5,
        "f": pytest.approx(0.1),
    }
    assert (copy.correlation_id, copy.subject, copy.group_id) == ("c", "order", "g")
    assert copy.priority == 4 and copy.durable


def test_a_property_keeps_its_type(fixture):
    values = [
        0.1,
        1e300,
        float("inf"),
        2.0,
        float32(0.25),
        byte(-3),
        short(-300),
        int32(4),
        5,
        ubyte(200),
        ushort(60000),
        uint(4_000_000_000),
        ulong((1 << 64) - 1),
        timestamp(6),
        char("é"),
        symbol("s"),
        "7",
        True,
        b"text",
        uuid.UUID(int=8),
        decimal32(9),
        decimal64(10),
        decimal128(bytes(range(16))),
    ]
    sent = {f"p{number}": value for number, value in enumerate(values)}
    fixture.fill_source([Message("a", properties=sent)])
    fixture.run(
        """- from: {uri: "amqp:{{source}}", steps: [setHeader: {name: copied, simple: "${header.p0}"},
      setHeader: {name: changed, simple: "${header.p0}0"}, to: "amqp:{{sink}}"]}""",
        1,
    )
    (copy,) = fixture.client.receive_all(fixture.sink)
    assert {name: (type(value), value) for name, value in copy.properties.items()} == {
        name: (type(value), value) for name, value in {**sent, "copied": 0.1, "changed": "0.10"}.items()
    }


def test_a_selector_matches_a_forwarded_double(fixture):
    fixture.fill_source([Message("low", properties={"price": 1.5}), Message("high", properties={"price": 2.5})])
    fixture.run(COPY_ROUTE, 2)
    running = fixture.run('- from: {uri: "amqp:{{sink}}?selector=price > 2.0", steps: [log: "got ${body}"]}', 1)
    assert get_logged_messages(running, "got") == ["high"]


def test_producer_options(fixture):
    fixture.fill_source([Message("a", priority=7, reply_to="back")])
    fixture.run(
        """- from: {uri: "amqp:{{source}}?disableReplyTo=true", steps: [
      to: "amqp:{{sink}}?priority=9&deliveryPersistent=false&timeToLive=600000&jmsMessageType=Bytes",
      to: "amqp:{{sink}}?preserveMessageQos=true",
      setHeader: {name: CamelJmsDestinationName, constant: "{{sink}}"}, to: "amqp:elsewhere",
      to: "amqp:{{sink}}-last"]}""",
        1,
    )
    messages = fixture.client.receive_all(fixture.sink) + fixture.client.receive_all(f"{fixture.sink}-last")
    assert [
        (message.body, message.priority, message.durable, message.ttl, message.reply_to) for message in messages
    ] == [(b"a", 9, False, 600, None), ("a", 7, False, 0, "back"), ("a", 4, True, 0, None), ("a", 4, True, 0, None)]


def encode_nested_lists(depth):
    lists = b"".join(struct.pack(">BII", 0xD0, 9 * (depth - level) - 4, 1) for level in range(depth))
    return b"\x00\x53\x77" + lists + b"\x40"


def test_rejects_undecodable_messages_and_continues(fixture):
    fixture.client.receive_encoded("dead")
    fixture.fill_source(
        [
            Message({"a": 1}),
            Message("x" * 700_000),
            Message("a", properties={f"p{n}": n for n in range(1001)}),
            encode_nested_lists(100),
            b"\x00\x53\x77" + b"\x00\x44" * 100 + b"\x40",
            b"\x00\x53\x77\xf0\0\0\0\5\xff\xff\xff\xff\x40",
            b"\x00\x53\x75\xa0\x02ab\x00\x53\x75\xb0\0\0\0\x02cd\x00\x53\x75\xa0\x01e",
        ]
    )
    running = fixture.run(COPY_ROUTE, 1, "-p", "camel.component.amqp.max-message-size=600000")
    assert get_logged_messages(running, "got") == ["abcde"], running.output
    reasons = "map, stream", "maxMessageSize (600000 bytes)", "1000 properties", "is nested more than"
    assert [running.count(reason) for reason in reasons] == [1, 1, 1, 3]
    assert len(fixture.client.receive_encoded("dead")) == 6


def test_a_failed_message_is_redelivered_until_it_is_dead_lettered(fixture):
    fixture.client.receive_encoded("dead")
    fixture.client.send(f"limited.{fixture.source}", ["a"])
    running = fixture.run(
        """- from: {uri: "amqp:limited.{{source}}?failureBackoffMs=20", steps: [
      log: "got ${header.JMSRedelivered} ${header.JMSXDeliveryCount}", %s]}"""
        % THROW_STEP,
        MAX_DELIVERY_ATTEMPTS,
    )
    assert get_logged_messages(running, "got") == ["false 1", "true 2", "true 3"]
    assert [message.body for message in fixture.wait_for_messages("dead", 1)] == ["a"]


def test_a_failed_message_backs_off_while_others_continue(fixture):
    fixture.fill_source(["bad", "a", "b"])
    running = fixture.start(
        """- from: {uri: "amqp:{{source}}?failureBackoffMs=1h", steps: [log: "got ${body}",
      filter: {simple: "${body} == 'bad'", steps: [%s]}]}"""
        % THROW_STEP
    )
    running.wait_for_line("got b")
    fixture.fill_source(["c"])
    running.wait_for_line("got c")
    stop_process(running)
    assert get_logged_messages(running, "got") == ["bad", "a", "b", "c"]
    remaining = fixture.client.receive_all(fixture.source)
    assert [(message.body, message.delivery_count) for message in remaining] == [("bad", 1)]


def test_an_unconfirmed_send_fails_or_is_abandoned(fixture):
    def start(name, query):
        fixture.drover.write(f"{name}/first", "text")
        running = fixture.start(
            f'- from: {{uri: "file:{name}?initialDelay=0&delay=20&delete=true", '
            f'steps: [to: "amqp:{{{{sink}}}}?{query}", log: "sent it"]}}'
        )
        wait_until(lambda: not (fixture.drover.directory / name / "first").exists())
        return running

    timing_out, waiting = start("timing-out", "sendTimeout=1500"), start("waiting", "sendTimeout=0")
    with fixture.broker.frozen():
        files = [fixture.drover.write(f"{name}/second", "text") for name in ("timing-out", "waiting")]
        waiting.wait_for_line("sent it", 2)
        force_shutdown(waiting)
        timing_out.wait_for_line("within 1500 ms (sendTimeout)")
        assert all(file.exists() for file in files)
    assert "1 completed, 0 failed, 1 abandoned" in waiting.output


def test_shutdown_releases_prefetched_messages_without_counting_a_delivery(fixture):
    bodies = [str(number) for number in range(3000)]
    fixture.fill_source(bodies)
    running = fixture.start("""- from: {uri: "amqp:{{source}}", steps: [log: "got ${body}",
      filter: {simple: "${body} >= 1500", steps: [delay: {constant: 20}]}]}""")
    running.wait_for_line("got 1501")
    stop_process(running)
    remaining = fixture.client.receive_all(fixture.source)
    assert get_logged_messages(running, "got") + [message.body for message in remaining] == bodies
    assert {message.delivery_count for message in remaining} == {0}


def test_settles_only_after_every_copy_completes(fixture):
    fixture.fill_source(["quick", "slow"])
    running = fixture.start("""
- from: {uri: "amqp:{{source}}", steps: [to: "seda:next"]}
- from: {uri: "seda:next", steps: [log: "got ${body}",
    filter: {simple: "${body} == 'slow'", steps: [delay: {constant: 600000}]}]}
""")
    running.wait_for_line("got slow")
    force_shutdown(running)
    assert [message.body for message in fixture.wait_for_messages(fixture.source, 1)] == ["slow"]


def test_an_aggregate_can_exceed_the_prefetch_limit(fixture):
    fixture.fill_source([str(number) for number in range(50)])
    running = fixture.start("""- from: {uri: "amqp:{{source}}?prefetch=2", steps: [aggregate: {
      correlationExpression: {constant: all}, completionSize: 50,
      aggregationStrategy: "#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy",
      steps: [log: "got ${body}"]}]}""")
    running.wait_for_line("got 49")
    stop_process(running)
    assert fixture.client.receive_all(fixture.source) == []


def test_busy_concurrent_consumers_prefetch_few_messages(fixture):
    fixture.fill_source([str(number) for number in range(100)])
    running = fixture.start("""- from: {uri: "amqp:{{source}}?concurrentConsumers=5", steps: [log: "got ${body}",
      delay: {constant: 600000}]}""")
    running.wait_for_line("got", 5)
    assert len(fixture.client.receive_all(fixture.source)) >= 80 and running.count("got") == 5


def test_an_asynchronous_consumer_continues_while_messages_are_delayed(fixture):
    fixture.fill_source([str(number) for number in range(100)])
    fixture.start("""- from: {uri: "amqp:{{source}}?asyncConsumer=true", steps: [log: "got ${body}",
      delay: {constant: 600000}]}""").wait_for_line("got", 100)


def test_a_selector_filters_messages(fixture):
    fixture.fill_source([Message(colour, properties={"colour": colour}) for colour in ("red", "blue")])
    running = fixture.run("""- from: {uri: "amqp:{{source}}?selector=colour='blue'", steps: [log: "got ${body}"]}""", 1)
    assert get_logged_messages(running, "got") == ["blue"] and fixture.client.receive_texts(fixture.source) == ["red"]


def test_polls_one_message_at_a_time(fixture):
    fixture.fill_source(["a", "b", "c"])
    running = fixture.run(
        '- from: {uri: "timer:t?delay=0&period=1&repeatCount=2", steps: ['
        'pollEnrich: {constant: "amqp:{{source}}"}, log: "got ${body}"]}',
        2,
    )
    assert sorted(get_logged_messages(running, "got") + fixture.client.receive_texts(fixture.source)) == ["a", "b", "c"]


def subscribe(fixture, *queries):
    readiness = ReadinessProbe()
    routes = "".join(
        f'- from: {{uri: "amqp:topic:{{{{source}}}}?{query}", steps: [log: "got ${{body}}"]}}\n' for query in queries
    )
    running = fixture.start(routes, *readiness.options)
    readiness.wait_until_ready()
    return running


def test_each_subscription_of_a_topic_gets_each_message_once(fixture):
    shared = "subscriptionShared=true&subscriptionName={{source}}"
    exclusive = subscribe(fixture, "concurrentConsumers=3")
    sharers = [subscribe(fixture, shared), subscribe(fixture, shared)]
    bodies = [str(number) for number in range(100)]
    fixture.client.send(fixture.source, bodies, "topic")
    wait_until(lambda: exclusive.count("got") >= 100 and sum(sharer.count("got") for sharer in sharers) >= 100)
    for running in exclusive, *sharers:
        stop_process(running)
    shared_bodies = get_logged_messages(sharers[0], "got") + get_logged_messages(sharers[1], "got")
    assert sorted(get_logged_messages(exclusive, "got")) == sorted(shared_bodies) == sorted(bodies)


@pytest.mark.parametrize(
    "query",
    [
        "clientId={{source}}&durableSubscriptionName=mine",
        "subscriptionShared=true&subscriptionDurable=true&subscriptionName={{source}}",
    ],
)
def test_a_durable_subscription_outlives_the_process(fixture, query):
    stop_process(subscribe(fixture, query))
    fixture.run('- from: {%s, steps: [setBody: {constant: retained}, to: "amqp:topic:{{source}}"]}' % ONCE_URI, 1)
    subscribe(fixture, query).wait_for_line("got retained")


@pytest.mark.parametrize(
    "kind, query",
    [
        ("queue", ""),
        ("topic", ""),
        ("topic", "subscriptionShared=true&subscriptionName={{source}}"),
        ("topic", "clientId={{source}}&durableSubscriptionName=mine"),
    ],
)
def test_reload_neither_loses_nor_duplicates_messages(fixture, kind, query):
    def write_route(version):
        return fixture.drover.write(
            "reloaded.yaml",
            """
- from: {uri: "amqp:%s:{{source}}?%s", steps: [log: "%s ${body}",
    filter: {simple: "${body} == '50'", steps: [pollEnrich: {constant: "file:latch?delay=5&initialDelay=0"}]}]}
"""
            % (kind, query, version),
        )

    bodies = [str(number) for number in range(300)]
    readiness = ReadinessProbe()
    running = fixture.drover.start("run", write_route("old"), *readiness.options)
    readiness.wait_until_ready()
    fixture.client.send(fixture.source, bodies[:100], kind)
    running.wait_for_line("- old 50")
    write_route("new")
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("Waiting for")
    fixture.client.send(fixture.source, bodies[100:200], kind)
    fixture.drover.write("open", "through").rename(fixture.drover.write("latch/.keep", "").with_name("open"))
    running.wait_for_line("Reloaded")
    readiness.wait_until_ready()
    fixture.client.send(fixture.source, bodies[200:], kind)
    running.wait_for_line("- new ", len(bodies[51:]))
    stop_process(running)
    assert (get_logged_messages(running, "old"), sorted(get_logged_messages(running, "new"), key=int)) == (
        bodies[:51],
        bodies[51:],
    )
    assert running.count("trying again") == 0, running.output


def test_a_forced_shutdown_forwards_abandoned_topic_messages(fixture):
    readiness = ReadinessProbe()
    running = fixture.start(
        '- from: {uri: "amqp:topic:{{source}}", steps: [log: "got ${body}", delay: {constant: 600000}]}',
        "-p",
        "drover.shutdown.abandoned-to=amqp:{{sink}}",
        *readiness.options,
    )
    readiness.wait_until_ready()
    fixture.client.send(fixture.source, ["a"], "topic")
    running.wait_for_line("got a")
    force_shutdown(running)
    assert fixture.client.receive_texts(fixture.sink) == ["a"]


def test_a_refused_send_does_not_acknowledge_its_source(fixture):
    fixture.fill_source(["a", "b", "c", "d"])
    running = fixture.start('- from: {uri: "amqp:{{source}}", steps: [to: "amqp:full.{{sink}}"]}')
    running.wait_for_line("refused a message")
    stop_process(running)
    sent = fixture.client.receive_texts(f"full.{fixture.sink}")
    assert f"{len(sent)} completed, {running.count('refused a message')} failed" in running.output
    assert sorted(sent + fixture.client.receive_texts(fixture.source)) == list("abcd")


def test_a_refused_send_reaches_its_handler(fixture):
    fixture.fill_source(["a", "b", "c", "d"])
    step = wrap_in_do_try('to: "amqp:full.{{sink}}"')
    running = fixture.run('- from: {uri: "amqp:{{source}}", steps: [%s]}' % step, 4)
    sent = fixture.client.receive_texts(f"full.{fixture.sink}")
    assert 0 < len(sent) == 4 - running.count("refused a message") < 4
    assert fixture.client.receive_all(fixture.source) == []


@pytest.mark.parametrize(
    "identity, correlation",
    [
        ({"id": "m", "correlation_id": "c"}, "c"),
        ({"id": "m"}, "m"),
        ({"id": ulong(1 << 63)}, 1 << 63),
        ({"id": uuid.UUID(int=77)}, uuid.UUID(int=77)),
        ({"correlation_id": b"\0\xff"}, b"\0\xff"),
    ],
)
def test_a_reply_has_the_correlation_id_of_its_request(fixture, identity, correlation):
    fixture.fill_source([Message("a", reply_to=fixture.sink, **identity)])
    fixture.run('- from: {uri: "amqp:{{source}}", steps: [setBody: {simple: "<${body}>"}]}', 1)
    (reply,) = fixture.client.receive_all(fixture.sink)
    assert (reply.body, reply.correlation_id) == ("<a>", correlation)
    assert fixture.client.receive_all(fixture.source) == []


def test_settles_a_request_whose_reply_is_undeliverable(fixture):
    fixture.fill_source([Message("a", reply_to="private.replies"), Message("b", reply_to=fixture.source)])
    running = fixture.run('- from: {uri: "amqp:{{source}}", steps: [log: "got ${body}"]}', 2)
    assert running.count("Dropped a reply") == 1 and fixture.client.receive_all(fixture.source) == []


@pytest.mark.parametrize(
    "query, header",
    [
        ("", "other"),
        ("useMessageIDAsCorrelationID=true", "other"),
        ("replyTo={{sink}}", "other"),
        ("replyTo={{sink}}", "JMSCorrelationID"),
        ("replyTo={{sink}}&replyToType=Exclusive", "JMSCorrelationID"),
    ],
)
def test_requests_of_two_processes_get_their_own_replies(fixture, query, header):
    server = fixture.start("""
- from: {uri: "amqp:{{source}}?concurrentConsumers=4",
    steps: [to: "amqp:{{source}}-inner", setBody: {simple: "<${body}>"}]}
- from: {uri: "amqp:{{source}}-inner", steps: [setBody: {simple: "(${body})"}]}""")
    bodies = {name: [f"{name}'{number}" for number in range(20)] for name in ("a" if "Exclusive" in query else "ab")}
    callers = {
        name: fixture.start(
            """- from: {%s, steps: [setBody: {constant: "%s"}, split: {tokenize: ",",
      parallelProcessing: true, steps: [setProperty: {name: sent, simple: "${body}"},
      setHeader: {name: %s, simple: "${body}"},
      to: {uri: "amqp:{{source}}?%s", pattern: InOut}, log: "got ${exchangeProperty.sent} ${body}"]}]}"""
            % (ONCE_URI, ",".join(bodies[name]), header, query),
            "--max-messages",
            1,
        )
        for name in bodies
    }
    for name, caller in callers.items():
        assert caller.wait() == 0
        assert sorted(get_logged_messages(caller, "got")) == sorted(f"{body} <({body})>" for body in bodies[name]), (
            caller.output
        )
    stop_process(server)


def test_a_request_times_out_and_its_late_reply_is_dropped(fixture):
    connection = fixture.client.connect()
    receiver = connection.create_receiver(fixture.source, options=DestinationKind("queue"))
    running = fixture.start(
        "- from: {%s, steps: [%s]}"
        % (
            ONCE_URI,
            wrap_in_do_try('to: {uri: "amqp:{{source}}?requestTimeout=1000&disableTimeToLive=true", pattern: InOut}'),
        )
    )
    request = receiver.receive()
    running.wait_for_line("got org.apache.camel.ExchangeTimedOutException")
    assert request.annotations[symbol("x-opt-jms-reply-to")] == 2
    fixture.client.send(request.reply_to, [Message("late", correlation_id=request.correlation_id)], "temporary-queue")
    running.wait_for_line("no pending request matches")
    stop_process(running)
    connection.close()


def start_with_broker_options(fixture, url, options, *arguments):
    """Starts a copy route. In `url`, {0} is the plain port. An option that starts with "/" is a broker file."""
    options = {"brokerUrl": url.format(fixture.broker.port, *fixture.broker.ports, *free_ports(1)), **options}
    return fixture.start(
        COPY_ROUTE.replace("amqp:", "activemq:private."),
        *arguments,
        *(
            f"--property=camel.component.activemq.{key}={fixture.broker.directory if value[0] == '/' else ''}{value}"
            for key, value in options.items()
        ),
    )


CREDENTIALS = {"username": USER, "password": PASSWORD}
TRUST = {"trustStoreLocation": "/authority.crt"}


@pytest.mark.parametrize(
    "url, options",
    [
        ("tcp://localhost:{0}", CREDENTIALS),
        (f"amqp://{USER}:{PASSWORD}@{LOOPBACK}:{{0}}", {}),
        (f"failover:(amqp://{LOOPBACK}:{{3}},amqp://{LOOPBACK}:{{0}})?jms.username={USER}&jms.password={PASSWORD}", {}),
        ("amqps://localhost:{1}", {**CREDENTIALS, **TRUST}),
        ("amqp://localhost:{2}", {**CREDENTIALS, **TRUST, "useSsl": "true", "keyStoreLocation": "/client.pem"}),
    ],
)
def test_connects(fixture, url, options):
    fixture.client.send(f"private.{fixture.source}", ["a"])
    running = start_with_broker_options(fixture, url, options, "--max-messages", 1, "-p", "drover.main.log-level=debug")
    assert running.wait() == 0 and PASSWORD not in running.output, running.output
    assert fixture.client.receive_texts(f"private.{fixture.sink}") == ["a"]


@pytest.mark.parametrize(
    "url, options, reason",
    [
        ("amqp://localhost:{0}", {}, "does not have permission"),
        ("amqp://localhost:{0}", {**CREDENTIALS, "password": "wrong"}, "Authentication failed"),
        ("amqps://localhost:{1}", CREDENTIALS, "certificate verify failed"),
        ("amqps://localhost:{1}", {**CREDENTIALS, "trustStoreLocation": "/unrelated.crt"}, "certificate verify failed"),
        (f"amqps://{LOOPBACK}:{{1}}", {**CREDENTIALS, **TRUST}, "certificate verify failed"),
        ("amqps://localhost:{2}", {**CREDENTIALS, **TRUST}, "Cannot connect"),
        ("amqps://localhost:{1}", {**CREDENTIALS, "trustStoreLocation": "/trust.jks"}, "PEM"),
    ],
)
def test_a_refused_connection_fails_readiness(fixture, url, options, reason):
    fixture.client.send(f"private.{fixture.source}", ["a"])
    readiness = ReadinessProbe()
    running = start_with_broker_options(fixture, url, options, *readiness.options)
    running.wait_for_line(reason)
    readiness.wait_until_unready(reason)
    stop_process(running)
    assert fixture.client.receive_texts(f"private.{fixture.source}") == ["a"]


def test_a_send_to_a_forbidden_queue_fails(fixture):
    running = fixture.run("- from: {%s, steps: [%s]}" % (ONCE_URI, wrap_in_do_try('to: "amqp:private.{{sink}}"')), 1)
    assert "does not have permission" in get_logged_messages(running, "got")[0]


def test_detects_an_unresponsive_broker_and_reconnects(fixture):
    readiness = ReadinessProbe()
    short_timeout = fixture.start(COPY_ROUTE, "-p", "camel.component.amqp.idle-timeout=1000", *readiness.options)
    default_timeout = fixture.start(
        COPY_ROUTE.replace("{{source}}", "{{sink}}-other"), "-p", "camel.main.shutdown-timeout=1"
    )
    fixture.client.send(f"{fixture.sink}-other", ["a"])
    fixture.wait_for_messages(fixture.sink, 1)
    readiness.wait_until_ready()
    with fixture.broker.frozen():
        default_timeout.send_signal()
        readiness.wait_until_unready("the broker at")
        assert default_timeout.wait() == 0, default_timeout.output
        assert default_timeout.count("has not confirmed the close") == 1, default_timeout.output
    fixture.fill_source(["b"])
    short_timeout.wait_for_line("got b")
    readiness.wait_until_ready()


def test_backs_off_after_connect_timeouts_and_meets_the_shutdown_deadline(drover):
    with socket.create_server((LOOPBACK, 0)) as listener:
        uri = f"jms:orders?host={LOOPBACK}&port={listener.getsockname()[1]}&connectTimeout=100"
        do_try = wrap_in_do_try(f'to: "{uri}&sendTimeout=50"')
        route = drover.write(
            "route.yaml",
            f"""
- from: {{{ONCE_URI}, steps: [setBody: {{constant: kept}}, {do_try}, to: "{uri}"]}}""",
        )
        running = drover.start(
            "run", route, "-p", "camel.main.shutdown-timeout=1", "-p", "drover.shutdown.abandoned-to=log:abandoned"
        )
        attempts = [(listener.accept(), time.monotonic()) for _ in range(5)]
        assert attempts[-1][1] - attempts[0][1] > 0.5
        stop_process(running, 3)
    assert running.count("timed out after 100 ms (connectTimeout)") == 1
    assert "ExchangeTimedOutException" in get_logged_messages(running, "got")[0]
    assert running.count("Body: kept") == 1 and "still running" not in running.output, running.output


@pytest.mark.parametrize(
    "uri, expected_error",
    [
        ("jms:queue:", "destinationName is empty"),
        ("jms:a?transacted=true", "transacted=true is not supported"),
        ("jms:a?transferExchange=true", "transferExchange"),
        ("jms:a?durableSubscriptionName=d", 'requires a topic, but "a" is a queue'),
        ("jms:topic:a?durableSubscriptionName=d", "clientId"),
        ("activemq:a?brokerURL=vm://localhost", "embedded in a JVM"),
        ("amqp:a?brokerUrl=RAW(amqps://h?transport.trustAll=true)", "transport.trustAll"),
        ("amqp:a?brokerUrl=http://user:s3cret@h", "must be amqp://"),
        ("amqp:a?brokerUrl=failover:()", "list of URLs"),
        ("amqp:a?trustStoreLocation=ca.pem", "does not enable TLS"),
        ("activemq:topic://a?cacheLevelName=CACHE_CONSUMER&transacted=false&brokerURL=failover:tcp://h:61616", None),
        ("jms?destinationType=topic&destinationName=a&subscriptionShared=true&subscriptionName=s", None),
    ],
)
def test_validates_options(drover, uri, expected_error):
    route = drover.write("route.yaml", f'- from: {{uri: "{uri}", steps: [log: a]}}')
    output = drover("check", route, status=2 if expected_error else 0)
    assert (expected_error or "valid") in output and "s3cret" not in output
