"""The broker that the Kafka tests share, with a listener for each security protocol, and a per-test fixture."""

import atexit
import functools
import itertools
import shutil
import signal
import tempfile
from pathlib import Path

from certificates import create_certificates
from kafka_broker import KafkaBroker

USER, PASSWORD = "ada", "s3cr&t w0rd"

# Much shorter intervals than the defaults, which are meant for real networks.
SHORT_INTERVAL_OPTIONS = {
    "heartbeat-interval-ms": 50,
    "auto-commit-interval-ms": 20,
    "fetch-wait-max-ms": 20,
    "failure-backoff-ms": 20,
    "reconnect-backoff-max-ms": 200,
    "auto-offset-reset": "earliest",
    "additional-properties.topic.metadata.refresh.fast.interval.ms": 20,
}


@functools.cache
def get_shared_broker():
    directory = Path(tempfile.mkdtemp(prefix="drover-kafka-"))
    atexit.register(shutil.rmtree, directory)
    create_certificates(directory)
    module = "org.apache.kafka.common.security"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": f"{directory}/broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": f"{directory}/authority.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "connection.failed.authentication.delay.ms": "0",
    }
    for listener in "sasl_plaintext", "sasl_ssl":
        settings[f"listener.name.{listener}.plain.sasl.jaas.config"] = (
            f'{module}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        )
        for bits in 256, 512:
            settings[f"listener.name.{listener}.scram-sha-{bits}.sasl.jaas.config"] = (
                f"{module}.scram.ScramLoginModule required;"
            )
    broker = KafkaBroker(
        directory,
        ["SSL", "SASL_PLAINTEXT", "SASL_SSL"],
        settings,
        format_options=[f'--add-scram=SCRAM-SHA-{bits}=[name={USER},password="{PASSWORD}"]' for bits in (256, 512)],
    )
    atexit.register(broker.stop, signal.SIGKILL)
    return broker


class KafkaFixture:
    """Two new topics, {{source}} and {{sink}} in routes, and a new consumer group, which is the default group."""

    id_counter = itertools.count()

    def __init__(self, drover):
        self.drover = drover
        self.broker = get_shared_broker()
        self.broker.start()
        number = next(self.id_counter)
        self.source, self.sink, self.group = (f"{name}{number}" for name in ("source", "sink", "group"))
        self.broker.create(self.source)
        self.broker.create(self.sink)
        options = {"brokers": self.broker.address, "group-id": self.group, **SHORT_INTERVAL_OPTIONS}
        drover.write(
            "application.properties",
            f"source={self.source}\nsink={self.sink}\n"
            + "".join(f"camel.component.kafka.{key}={value}\n" for key, value in options.items()),
        )

    def start(self, route, *options):
        return self.drover.start("run", self.drover.write(f"route{next(self.id_counter)}.yaml", route), *options)

    def fill_source(self, lines, *options):
        self.broker.write(self.source, lines, *options)

    def read_uncommitted(self):
        return sorted(self.broker.read_uncommitted(self.source, self.group))
