"""The broker that the AMQP tests share, and a fixture that gives each test its own queues."""

import atexit
import functools
import itertools
import shutil
import signal
import tempfile
from pathlib import Path

from amqp_client import Client
from artemis_broker import PASSWORD, USER, ArtemisBroker
from certificates import STORE_PASSWORD, create_certificates
from command import wait_until


@functools.cache
def get_shared_broker():
    """`ports[0]` accepts TLS, and `ports[1]` requires TLS with a client certificate."""
    directory = Path(tempfile.mkdtemp(prefix="drover-artemis-"))
    atexit.register(shutil.rmtree, directory)
    create_certificates(directory)
    tls = f"sslEnabled=true;keyStorePath={directory}/broker.p12;keyStorePassword={STORE_PASSWORD}"
    mutual_tls = f"{tls};needClientAuth=true;trustStorePath={directory}/trust.jks;trustStorePassword={STORE_PASSWORD}"
    broker = ArtemisBroker(directory, [tls, mutual_tls])
    atexit.register(broker.stop, signal.SIGKILL)
    return broker


class AmqpFixture:
    """Two new destinations, {{source}} and {{sink}} in routes, on the shared broker, which is the default broker."""

    id_counter = itertools.count()

    def __init__(self, drover):
        self.drover = drover
        self.broker = get_shared_broker()
        self.broker.start()
        self.client = Client(self.broker.url, user=USER, password=PASSWORD)
        number = next(self.id_counter)
        self.source, self.sink = f"source{number}", f"sink{number}"
        drover.write(
            "application.properties",
            f"source={self.source}\nsink={self.sink}\n"
            f"camel.component.amqp.broker-url={self.broker.url}\n"
            "camel.component.amqp.recovery-interval=200\n",
        )

    def start(self, route, *options):
        return self.drover.start("run", self.drover.write(f"route{next(self.id_counter)}.yaml", route), *options)

    def run(self, route, message_count, *options):
        """Runs `route` until it has routed `message_count` messages."""
        running = self.start(route, "--max-messages", message_count, *options)
        assert running.wait() == 0, running.output[-4000:]
        return running

    def fill_source(self, messages):
        self.client.send(self.source, messages)

    def wait_for_messages(self, queue, count):
        messages = []
        wait_until(lambda: messages.extend(self.client.receive_all(queue)) or len(messages) >= count)
        return messages
