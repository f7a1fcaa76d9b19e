"""Conversion between Kafka records and exchanges. The expected values were recorded with Camel 4.22.3."""

import json

import pytest

from command import get_logged_messages, stop_process

# The partitions, of four, to which Camel's Java client sends the keys key-é1 to key-é24.
JAVA_PARTITIONS = "123203130220111301201311"


def send_once(kafka, steps, *options):
    running = kafka.start(
        f'- from:\n    uri: "timer:once?delay=0&repeatCount=1"\n    steps:{steps}', "--max-messages", 1, *options
    )
    assert running.wait() == 0, running.output
    return running


def test_headers_are_received_and_sent(kafka):
    kafka.fill_source(
        ["k1\tv1", "k2\t"],
        "-p",
        "2",
        "-Z",
        *(
            f"-H{header}"
            for header in ("a=1", "a=2", "empty", "CamelFileName=x", "cAMELKafkaOverrideTopic=x", "kafka.KEY=x")
        ),
    )
    running = kafka.start(
        """
- from:
    uri: kafka:{{source}}
    steps:
      - log: "got [${body}] ${headers}"
      - setHeader: {name: n, simple: {expression: "258", resultType: long}}
      - setHeader: {name: b, simple: {expression: "true", resultType: boolean}}
      - setHeader: {name: camelX, constant: x}
      - setHeader: {name: kafka.x, constant: x}
      - to: kafka:{{sink}}
""",
        "--max-messages",
        2,
    )
    assert running.wait() == 0, running.output
    assert get_logged_messages(running, "got") == [
        f"[{body}] {{CamelKafkaPartition=2, CamelKafkaTopic={kafka.source}, CamelKafkaTimestamp={time}, "
        f"CamelMessageTimestamp={time}, CamelKafkaOffset={offset}, CamelKafkaKey=k{offset + 1}, a=2}}"
        for offset, (body, time) in enumerate(zip(["v1", ""], kafka.broker.read(kafka.source, "%T"), strict=True))
    ]

    records = [json.loads(line) for line in kafka.broker.kcat("-C", "-e", "-J", "-t", kafka.sink).splitlines()]
    headers = ["a", "2", "n", "\0\0\0\0\0\0\1\2", "b", "true"]
    assert [(record["partition"], record["key"], record["payload"], record["headers"]) for record in records] == [
        (1, "k1", "v1", headers),
        (1, "k2", None, headers),
    ]
    assert kafka.read_uncommitted() == []


def test_keys_are_partitioned_as_by_the_java_client(kafka):
    send_once(
        kafka,
        """
      - split:
          constant: %s
          steps:
            - setHeader: {name: CamelKafkaKey, simple: "key-é${body}"}
            - to: kafka:{{sink}}"""
        % ",".join(map(str, range(1, 25))),
    )
    assert sorted(kafka.broker.read(kafka.sink, "%k %p")) == sorted(
        f"key-é{number} {partition}" for number, partition in enumerate(JAVA_PARTITIONS, 1)
    )


def test_headers_and_options_override_topic_key_and_partition(kafka):
    running = send_once(
        kafka,
        """
      - setHeader: {name: CamelKafkaKey, constant: header}
      - setHeader: {name: CamelKafkaPartitionKey, constant: 1}
      - setHeader: {name: CamelKafkaOverrideTimestamp, simple: "${date:now:yyyy}"}
      - setHeader: {name: CamelKafkaOverrideTopic, constant: "{{source}}"}
      - setBody: {constant: overridden}
      - to: kafka:{{sink}}
      - setBody: {simple: "${list(a,b)}"}
      - to: kafka:{{sink}}?key=option&partitionKey=3&recordMetadata=true
      - log: "metadata ${header.CamelKafkaRecordMeta} ${header.CamelKafkaOverrideTimestamp}"
      - to: kafka:{{sink}}?useIterator=false""",
    )
    locations, time = get_logged_messages(running, "metadata")[0].rsplit(" ", 1)
    assert locations == f"[{kafka.sink}-3@0, {kafka.sink}-3@1]"
    assert kafka.broker.read(kafka.source, "%p %k %s %T") == [f"1 header overridden {time}"]
    assert sorted(kafka.broker.read(kafka.sink, "%p %k %s")) == ["1 header [a, b]", "3 option a", "3 option b"]


def test_a_send_with_zero_acks_needs_no_offset(kafka):
    send_once(
        kafka,
        """
      - setBody: {constant: a}
      - to: kafka:{{sink}}?requestRequiredAcks=0
      - log: sent it""",
    ).wait_for_line("sent it")


def test_a_send_that_is_refused_can_be_caught(kafka):
    def build_do_try(header, uri, exception):
        return """
      - doTry:
          steps:
            - setHeader: %s
            - to: "%s"
          doCatch:
            - exception: [%s]
              steps: [log: "caught ${exception.message}", removeHeaders: {pattern: "*"}]""" % (header, uri, exception)

    package = "org.apache.kafka.common"
    running = send_once(
        kafka,
        "".join(
            [
                build_do_try(
                    "{name: big, constant: %s}" % ("x" * 2000),
                    "kafka:{{sink}}?maxRequestSize=1000",
                    f"{package}.errors.RecordTooLargeException",
                ),
                build_do_try(
                    "{name: CamelKafkaPartitionKey, constant: 9}", "kafka:{{sink}}", f"{package}.KafkaException"
                ),
                build_do_try(
                    "{name: CamelKafkaPartitionKey, constant: x}",
                    "kafka:{{sink}}",
                    "java.lang.IllegalArgumentException",
                ),
                build_do_try("{name: CamelKafkaOverrideTopic, constant: a/b}", "kafka:{{sink}}", "java.lang.Exception"),
            ]
        ),
    )
    assert [text.split(": ")[-1] for text in get_logged_messages(running, "caught")] == [
        "Message size too large",
        "Unknown partition",
        "the header CamelKafkaPartitionKey must be a number from 0 to 2147483647",
        '"a/b" is not a valid topic name; expected 1 to 249 letters, digits, dots, - and _',
    ]
    assert kafka.broker.read(kafka.sink) == []


def test_binary_bodies_round_trip_in_every_codec(kafka):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    content = bytes(range(256)) * 3000
    kafka.drover.write("in/record", content)
    running = kafka.start(
        """
- from:
    uri: file:in?initialDelay=0
    steps: [%s]
- from:
    uri: kafka:{{sink}}?valueDeserializer=org.apache.kafka.common.serialization.ByteArrayDeserializer
    steps:
      - to: file:out?fileName=${header.CamelKafkaOffset}
"""
        % ", ".join(f'to: "kafka:{{{{sink}}}}?partitionKey=0&compressionCodec={codec}"' for codec in codecs),
        "--max-messages",
        1 + len(codecs),
    )
    assert running.wait() == 0, running.output
    assert [path.read_bytes() == content for path in (kafka.drover.directory / "out").iterdir()] == [True] * len(codecs)
    stored = sum(path.stat().st_size for path in (kafka.broker.directory / f"data/{kafka.sink}-0").glob("*.log"))
    assert len(content) < stored < 1.5 * len(content), "four of the five should be compressed"


def test_a_record_with_too_many_headers_fails(kafka):
    kafka.fill_source(["many"], *(f"-Hh{number}=x" for number in range(1001)))
    running = kafka.start('- from: {uri: "kafka:{{source}}", steps: [log: "got ${body}"]}')
    running.wait_for_line("the record has 1001 headers, which exceeds maxHeaders (1000)")
    stop_process(running)
    assert get_logged_messages(running, "got") == [] and kafka.read_uncommitted() == ["many"]


@pytest.mark.parametrize(
    "uri, message",
    [
        ("kafka:a", 'kafka needs the option "brokers"'),
        ("kafka:a?brokers=h:x", 'brokers: "h:x" is not host:port'),
        ("kafka:a b?brokers=h", '"a b" is not a valid topic name'),
        ("kafka:(?brokers=h&topicIsPattern=true", "missing"),
        ("kafka:?topic=(?i)a&brokers=h&topicIsPattern=true", "flags, named groups and lookaround"),
        ("kafka:[a]\\\\b?brokers=h&topicIsPattern=true", "\\b is not supported"),
        ("kafka:a?brokers=h&groupID=g&grupId=g", "groupId"),
        ("kafka:a?brokers=h&consumersCount=0", "consumersCount must be from 1 to 256"),
        ("kafka:a?brokers=h&batching=true", "batching"),
        ("kafka:a?brokers=h&valueDeserializer=com.example.Avro", "com.example.Avro"),
        ("kafka:a?brokers=h&partitionAssignor=a.RangeAsignor", "RangeAssignor"),
        ("kafka:a?brokers=h&sessionTimeoutMs=2h", "session.timeout.ms"),
        ("kafka:a?brokers=h&additionalProperties.no.such=1", '"no.such"'),
        ("kafka:a?brokers=h&additionalProperties[enable.auto.commit]=true", "cannot set enable.auto.commit"),
        ("kafka:a?brokers=h&additionalProperties=x", "additionalProperties.KEY"),
        ("kafka:a?brokers=h&securityProtocol=SASL_SSL", "SASL requires saslMechanism"),
        ("kafka:a?brokers=h&saslAuthType=PLAIN&saslJaasConfig=x", "SASL requires a username"),
    ],
)
def test_an_invalid_option_is_an_error_at_load(drover, uri, message):
    output = drover("check", drover.write("route.yaml", f'- from: {{uri: "{uri}", steps: [log: x]}}'), status=2)
    assert "route.yaml:1:" in output and message in output
