"""Delivery guarantees that hold for every broker when Drover processes or the broker stop or crash.

A component's tests inherit `Faults`, and supply a fixture named `transport`. Three processes copy numbered messages
from its source to its sink, and the sink is then read with an independent client.
"""

import contextlib
import http.client
import signal
import time
from collections import Counter

import jvm
from command import TEST_TIMEOUT, get_test_size, stop_process, wait_until

MESSAGE_COUNT = get_test_size(3000, 100_000)
PROCESS_COUNT = 3
POOL_TIMEOUT_SECONDS = 10  # how long a forced shutdown waits for a thread that ignores cancellation

# Some messages are delayed, so that a fault finds both in-flight and prefetched messages on a machine of any speed.
ROUTE = """
- route:
    id: copy
    from:
      uri: "%(source)s"
      steps:
        - filter:
            simple: "${body} endsWith '%(slow)s'"
            steps:
              - delay: {constant: 5, asyncDelayed: false}
        - to: "%(sink)s"
        - log: "handled ${body}"
"""


class ReadinessProbe:
    """A client for the readiness check of the process that is started with `options`."""

    def __init__(self):
        (self.port,) = jvm.free_ports(1)
        self.options = ("-p", f"drover.management.metrics.port={self.port}")

    def get_response(self, path="/health/ready"):
        connection = http.client.HTTPConnection(jvm.LOOPBACK, self.port, timeout=TEST_TIMEOUT)
        with contextlib.closing(connection):
            try:
                connection.request("GET", path)
            except ConnectionRefusedError:
                return None, ""
            response = connection.getresponse()
            return response.status, response.read().decode()

    def wait_for_response(self, expected_status, expected_text):
        deadline = time.monotonic() + TEST_TIMEOUT
        while (response := self.get_response())[0] != expected_status or expected_text not in response[1]:
            assert time.monotonic() < deadline, response
            time.sleep(0.01)
        return response[1]

    def wait_until_unready(self, expected_text):
        return self.wait_for_response(503, expected_text)

    def wait_until_ready(self):
        self.wait_for_response(200, "")


class Transport:
    """A new source, which consumers share, and a new sink, on `server`, a running `jvm.Server`."""

    server = None
    sink = None  # a URI
    retry_log_text = None  # a substring of the line that is logged when the broker is unreachable

    def get_source_uri(self, expects_kill):
        """With `expects_kill`, the URI should make the broker detect a dead consumer quickly."""
        raise NotImplementedError

    def fill_source(self, bodies):
        """Sends `bodies` to the source as durable messages, with an independent client."""
        raise NotImplementedError

    def read_sink(self):
        """Returns every body that has reached the sink so far, including duplicates. It is called repeatedly."""
        raise NotImplementedError

    def read_source(self):
        """Returns the bodies that the source would still deliver. It is called once, after all processes exit."""
        raise NotImplementedError


class ProcessGroup:
    def __init__(self, drover, transport, expects_kill=False):
        self.drover, self.transport = drover, transport
        self.route = drover.write(
            "copy.yaml",
            ROUTE
            % {
                "source": transport.get_source_uri(expects_kill),
                "sink": transport.sink,
                "slow": get_test_size("0", "00"),
            },
        )
        self.sent_count = 0
        self.members = []

    def start(self, *options):
        self.members.append(self.drover.start("run", self.route, *options))
        return self.members[-1]

    def send(self, count):
        self.transport.fill_source([f"m{number}" for number in range(self.sent_count, self.sent_count + count)])
        self.sent_count += count

    def wait_until_consuming(self, member):
        """Sends small batches until `member` has handled a message."""

        def is_consuming():
            assert member.process.poll() is None, member.output
            if not member.count("handled"):
                self.send(12)
                time.sleep(0.05)
            return member.count("handled")

        wait_until(is_consuming)

    def send_and_wait_for_first(self, member, count):
        """Sends `count` messages, and returns when `member` has handled the first of them."""
        self.wait_until_consuming(member)
        handled_count = member.count("handled")
        self.send(count)
        member.wait_for_line("handled", handled_count + 1)

    def finish(self):
        """Waits for every message, stops the processes, and returns how often each message was delivered."""
        expected = {f"m{number}" for number in range(self.sent_count)}
        wait_until(lambda: set(self.transport.read_sink()) >= expected or time.sleep(0.1))
        running_members = [member for member in self.members if member.process.poll() is None]
        for member in running_members:
            member.send_signal()
        for member in running_members:
            assert member.wait() == 0, member.output[-4000:]
        deliveries = Counter(self.transport.read_sink())
        assert deliveries.keys() == expected and self.sent_count >= MESSAGE_COUNT
        return deliveries


class Faults:
    def test_rolling_restart_neither_loses_nor_duplicates_messages(self, drover, transport):
        group = ProcessGroup(drover, transport)
        for old in [group.start() for _ in range(PROCESS_COUNT)]:
            group.send_and_wait_for_first(old, MESSAGE_COUNT // PROCESS_COUNT)
            old.send_signal()
            group.start()
            assert old.wait() == 0, old.output[-4000:]
        group.wait_until_consuming(group.members[-1])

        assert set(group.finish().values()) == {1}
        assert sum(member.count("handled") for member in group.members) == group.sent_count
        assert transport.read_source() == []

    def test_killed_processes_lose_nothing(self, drover, transport):
        group = ProcessGroup(drover, transport, expects_kill=True)
        for member in [group.start() for _ in range(PROCESS_COUNT)][:2]:
            group.send_and_wait_for_first(member, MESSAGE_COUNT // 2)
            member.send_signal(signal.SIGKILL)
            assert member.wait() == -signal.SIGKILL
        group.finish()

    def test_broker_restart_loses_nothing(self, drover, transport):
        group, readiness = ProcessGroup(drover, transport), ReadinessProbe()
        first = group.start(*readiness.options)
        for member in [first, *(group.start() for _ in range(PROCESS_COUNT - 1))]:
            group.wait_until_consuming(member)
        readiness.wait_until_ready()
        group.send_and_wait_for_first(first, MESSAGE_COUNT // 2)
        transport.server.stop(signal.SIGKILL)
        try:
            for member in group.members:
                member.wait_for_line(transport.retry_log_text)
            readiness.wait_until_unready("copy: ")
            self.check_without_broker(group, transport)
        finally:
            transport.server.start()

        group.send(MESSAGE_COUNT // 2)
        readiness.wait_until_ready()
        group.finish()

    @staticmethod
    def check_without_broker(group, transport):
        """Without a broker, a new process starts, is not ready, logs few lines, and shuts down gracefully."""
        readiness = ReadinessProbe()
        member = group.start("-p", "camel.main.shutdown-timeout=5", *readiness.options)
        member.wait_for_line(transport.retry_log_text)
        readiness.wait_until_unready("copy: ")
        stop_process(member)
        assert len(member.lines) < 40 and not member.count("Forcing"), member.output

    def test_shutdown_meets_its_deadline_when_the_broker_hangs(self, drover, transport):
        group = ProcessGroup(drover, transport)
        member = group.start("-p", "camel.main.shutdown-timeout=1")
        group.send_and_wait_for_first(member, MESSAGE_COUNT // 4)
        with transport.server.frozen():
            member.send_signal()
            start_time = time.monotonic()
            assert member.wait() in (0, 3), member.output[-4000:]
            assert time.monotonic() - start_time < POOL_TIMEOUT_SECONDS, member.output[-4000:]
