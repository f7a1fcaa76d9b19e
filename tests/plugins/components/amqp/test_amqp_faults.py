"""Processes that share a queue, while they and the broker are stopped, killed and restarted."""

import pytest

from amqp_fixture import AmqpFixture
from faults import Faults, Transport


class AmqpTransport(Transport):
    retry_log_text = "trying again"

    def __init__(self, fixture):
        self.fixture, self.server, self.sink = fixture, fixture.broker, f"amqp:queue:{fixture.sink}"
        self.delivered = []

    def get_source_uri(self, expects_kill):
        return f"amqp:queue:{self.fixture.source}"

    def fill_source(self, bodies):
        self.fixture.fill_source(bodies)

    def read_sink(self):
        self.delivered += self.fixture.client.receive_texts(self.fixture.sink)
        return self.delivered

    def read_source(self):
        return self.fixture.client.receive_texts(self.fixture.source)


@pytest.fixture
def transport(drover):
    return AmqpTransport(AmqpFixture(drover))


class TestFaults(Faults):
    pass
