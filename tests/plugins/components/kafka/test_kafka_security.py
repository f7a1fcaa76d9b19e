"""SASL and TLS, against a real broker. Its certificate names localhost, and not 127.0.0.1."""

import ctypes

import pytest

from certificates import STORE_PASSWORD
from command import get_logged_messages, stop_process
from faults import ReadinessProbe
from kafka_fixture import PASSWORD, USER

COPY_ROUTE = '- from: {uri: "kafka:{{source}}", steps: [log: "got ${body}", to: "kafka:{{sink}}"]}'
JAAS = f"org.apache.kafka.common.security.plain.PlainLoginModule required username='{USER}' password=\"%s\";"
CREDENTIALS = {"saslUsername": USER, "saslPassword": PASSWORD}
TRUST_PEM = {"sslTruststoreType": "PEM", "sslTruststoreLocation": "/authority.crt"}
TRUST_KEYTOOL = {"sslTruststoreLocation": "/trust.jks", "sslTruststorePassword": STORE_PASSWORD}


def start_copy_route(kafka, listener, options, *arguments):
    """An option value that starts with a slash is a file in the broker's directory."""
    options = {"brokers": kafka.broker.addresses[listener], **options}
    return kafka.start(
        COPY_ROUTE,
        *arguments,
        *(
            f"--property=camel.component.kafka.{key}={kafka.broker.directory if value[0] == '/' else ''}{value}"
            for key, value in options.items()
        ),
    )


@pytest.mark.parametrize(
    "listener, options",
    [
        (
            "SASL_PLAINTEXT",
            {"securityProtocol": "SASL_PLAINTEXT", "saslMechanism": "PLAIN", "saslJaasConfig": JAAS % PASSWORD},
        ),
        ("SASL_SSL", {"saslAuthType": "PLAIN", **CREDENTIALS, **TRUST_KEYTOOL}),
        (
            "SSL",
            {
                "securityProtocol": "SSL",
                "sslKeystoreType": "PEM",
                "sslKeystoreLocation": "/client.pem",
                **TRUST_KEYTOOL,
            },
        ),
        (
            "SSL",
            {
                "saslAuthType": "SSL",
                "sslKeystoreLocation": "/client.p12",
                "sslKeystorePassword": STORE_PASSWORD,
                **TRUST_PEM,
            },
        ),
    ],
)
def test_copies_over_an_authenticated_connection(kafka, listener, options):
    kafka.fill_source(["a"])
    running = start_copy_route(kafka, listener, options, "--max-messages", 1, "-p", "drover.main.log-level=debug")
    assert running.wait() == 0, running.output
    assert kafka.broker.read(kafka.sink) == ["a"] and "s3cr" not in running.output


@pytest.mark.parametrize("bits", [256, 512])
def test_scram_works_or_names_the_version_that_it_needs(kafka, bits):
    kafka.fill_source(["a"])
    running = start_copy_route(kafka, "SASL_SSL", {"saslAuthType": f"SCRAM_SHA_{bits}", **CREDENTIALS, **TRUST_PEM})
    if ctypes.CDLL("librdkafka.so.1").rd_kafka_version() >= 0x02060100:
        running.wait_for_line("got a")
    else:
        running.wait_for_line("SCRAM needs librdkafka 2.6.1 or later")
        assert f"mechanism SCRAM-SHA-{bits}" in running.output
    stop_process(running)


@pytest.mark.parametrize(
    "listener, options, reason",
    [
        (
            "SASL_SSL",
            {"saslAuthType": "PLAIN", "saslJaasConfig": JAAS % "s3cret-but-wrong", **TRUST_PEM},
            "Invalid username or password",
        ),
        ("SASL_SSL", {"saslAuthType": "PLAIN", **CREDENTIALS}, "certificate verify failed"),
        (
            "SASL_SSL",
            {"saslAuthType": "PLAIN", **CREDENTIALS, **TRUST_PEM, "sslTruststoreLocation": "/unrelated.crt"},
            "certificate verify failed",
        ),
        ("SSL", {"securityProtocol": "SSL", **TRUST_PEM}, "ssl://"),
    ],
)
def test_a_refused_connection_fails_readiness(kafka, listener, options, reason):
    kafka.fill_source(["a"])
    readiness = ReadinessProbe()
    running = start_copy_route(kafka, listener, options, *readiness.options)
    running.wait_for_line(reason)
    assert "s3cr" not in readiness.wait_until_unready("no connection")
    stop_process(running)
    assert get_logged_messages(running, "got") == [] and "s3cr" not in running.output


def test_the_name_of_the_broker_must_be_in_its_certificate(kafka):
    kafka.fill_source(["a"])
    options = {
        "saslAuthType": "PLAIN",
        **CREDENTIALS,
        **TRUST_PEM,
        "brokers": kafka.broker.addresses["SASL_SSL"].replace("localhost", "127.0.0.1"),
    }
    running = start_copy_route(kafka, "SASL_SSL", options)
    running.wait_for_line("certificate verify failed")
    stop_process(running)
    running = start_copy_route(kafka, "SASL_SSL", {**options, "sslEndpointAlgorithm": "none"}, "--max-messages", 1)
    assert running.wait() == 0


@pytest.mark.parametrize(
    "options, message",
    [
        ({**TRUST_KEYTOOL, "sslTruststorePassword": "s3cret-but-wrong"}, "cannot open the truststore"),
        ({"sslTruststoreLocation": "/absent"}, "No such file"),
        ({"sslKeystoreLocation": "/old.jks"}, "convert it with keytool"),
    ],
)
def test_an_unreadable_store_fails_startup(kafka, options, message):
    (kafka.broker.directory / "old.jks").write_bytes(b"\xfe\xed\xfe\xed\0\0\0\2")
    running = start_copy_route(kafka, "SSL", {"securityProtocol": "SSL", **options})
    assert running.wait() != 0 and message in running.output and "s3cr" not in running.output
