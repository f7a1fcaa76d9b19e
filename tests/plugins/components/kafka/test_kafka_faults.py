"""Processes that share a topic, while they and the broker are stopped, killed and restarted."""

import pytest

from faults import Faults, Transport


class KafkaTransport(Transport):
    retry_log_text = "trying again, with back-off"

    def __init__(self, fixture):
        self.fixture = fixture
        self.server = fixture.broker
        self.sink = f"kafka:{fixture.sink}"

    def get_source_uri(self, expects_kill):
        # Without periodic commits, only the commits at a rebalance and at shutdown prevent duplicates.
        query = "sessionTimeoutMs=1000" if expects_kill else "autoCommitIntervalMs=1h"
        return f"kafka:{self.fixture.source}?{query}"

    def fill_source(self, bodies):
        self.fixture.fill_source(f"{body}\t{body}" for body in bodies)

    def read_sink(self):
        return self.server.read(self.fixture.sink)

    def read_source(self):
        return self.fixture.read_uncommitted()


@pytest.fixture
def transport(kafka):
    return KafkaTransport(kafka)


class TestFaults(Faults):
    pass
