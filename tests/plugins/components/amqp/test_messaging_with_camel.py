"""Interoperability of Drover and Apache Camel over queues, topics and sockets. Both run the same routes."""

import re

import jvm
from amqp_fixture import AmqpFixture
from command import ROOT, get_logged_messages, stop_process, wait_until

ROUTES = """
- beans:
    - {name: factory, type: org.apache.qpid.jms.JmsConnectionFactory, properties: {remoteURI: "{{url}}"}}
- from:
    uri: "amqp:queue:{{me}}"
    steps:
      - log: "got ${body} ${header[order.line-count]} ${header.JMSType} ${header.JMSPriority} [${header.CamelFileName}]"
      - to: "amqp:queue:{{me}}-seen"
- from:
    uri: "amqp:queue:{{me}}-questions"
    steps: [setBody: {simple: "answer to ${body}"}]
- from:
    uri: "amqp:topic:{{me}}-news?subscriptionShared=true&subscriptionName={{me}}"
    steps: [setBody: {simple: "news of ${body}"}]
- from:
    uri: "netty:tcp://127.0.0.1:{{myPort}}?textline=true"
    steps: [setBody: {simple: "line of ${body}"}]
- from:
    uri: "amqp:queue:{{me}}-begin"
    steps:
      - setHeader: {name: order.line-count, constant: "3"}
      - setHeader: {name: JMSType, constant: order}
      - setHeader: {name: CamelFileName, constant: private}
      - setBody: {constant: "text é"}
      - to: "amqp:queue:{{other}}?priority=6"
      - setBody: {constant: "bytes é"}
      - to: "amqp:queue:{{other}}?priority=6&jmsMessageType=Bytes"
      - setBody: {constant: é}
      - to: {uri: "amqp:queue:{{other}}-questions", pattern: InOut}
      - removeHeader: {name: JMSCorrelationID}
      - to: {uri: "amqp:queue:{{other}}-questions?replyTo={{me}}-answers", pattern: InOut}
      - to: {uri: "amqp:topic:{{other}}-news", pattern: InOut}
      - to: "netty:tcp://127.0.0.1:{{otherPort}}?textline=true"
      - log: "got ${body}"
"""


def test_messages_requests_and_lines_go_both_ways(drover):
    fixture = AmqpFixture(drover)
    route = drover.write("both/routes.yaml", ROUTES)
    names, ports = (fixture.source, fixture.sink), jvm.free_ports(2)

    def build_options(flag, side):
        return [
            f"{flag}{key}={value}"
            for key, value in {
                "url": fixture.broker.url,
                "me": names[side],
                "other": names[1 - side],
                "myPort": ports[side],
                "otherPort": ports[1 - side],
            }.items()
        ]

    running = drover.start("run", route, *build_options("--property=", 0))
    libraries = jvm.build_class_path(ROOT / "tests/servers/camel-messaging.pom.xml")
    camel_arguments = [
        *jvm.QUICK_START,
        "-Dfile.encoding=UTF-8",
        "-Dstderr.encoding=UTF-8",
        "-cp",
        libraries,
        *build_options("-D", 1),
        f"-Dcamel.main.routesIncludePattern=file:{route}",
        "org.apache.camel.main.Main",
    ]
    with jvm.Server(drover.directory, camel_arguments, ") started in") as camel:
        for name in names:
            fixture.client.send(f"{name}-begin", ["go"])
        running.wait_for_line(" - got ", 3)
        wait_until(lambda: camel.log.read_text().count(" - got ") == 3)
        for name in names:
            messages = fixture.wait_for_messages(f"{name}-seen", 2)
            assert [message.body for message in messages] == ["text é", "bytes é".encode()]
    stop_process(running)

    assert (
        sorted(get_logged_messages(running, "got"))
        == sorted(re.findall(" - got (.*)", camel.log.read_text()))
        == ["bytes é 3 order 6 []", "line of news of answer to answer to é", "text é 3 order 6 []"]
    )
