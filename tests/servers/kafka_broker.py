"""One Apache Kafka node on loopback, as broker and controller, and a client for it that uses kcat."""

import socket
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jvm

POM = Path(__file__).resolve().parent / "kafka.pom.xml"
CLUSTER_ID = "ZHJvdmVyLXRlc3QtYnJva2"
PARTITIONS = 4
LIST_OFFSETS, OFFSET_FETCH = 2, 9


def pack(text: str) -> bytes:
    """Encodes `text` as a string of the Kafka protocol."""
    return struct.pack(">h", len(text)) + text.encode()


class KafkaClient:
    """A client of the broker at `address` that is independent of Drover."""

    def __init__(self, address: str) -> None:
        self.address = address

    def kcat(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return jvm.run_command(
            [
                "kcat",
                "-q",
                "-b",
                self.address,
                "-X",
                "fetch.wait.max.ms=5",
                "-X",
                "topic.metadata.refresh.fast.interval.ms=10",
                *arguments,
            ],
            stdin,
        )

    def create(self, topic: str) -> None:
        """Creates `topic`, and returns when each of its partitions has a leader."""
        while self.kcat("-L", "-t", topic).count(b"leader 1,") < PARTITIONS:
            pass

    def write(self, topic: str, lines: Iterable[str], *options: str) -> None:
        """Writes each line as a record. The text before a tab is its key."""
        self.create(topic)
        self.kcat(
            "-P",
            "-t",
            topic,
            "-K",
            "\t",
            "-X",
            "enable.idempotence=true",
            *options,
            stdin="".join(f"{line}\n" for line in lines).encode(),
        )

    def read(self, topic: str, output_format: str = "%s", *options: str) -> list[str]:
        """Returns every record of `topic`, formatted by kcat with `output_format`."""
        self.create(topic)
        return self.kcat("-C", "-e", "-t", topic, "-f", f"{output_format}\n", *options).decode().splitlines()

    def read_uncommitted(self, topic: str, group: str) -> list[str]:
        """Returns the records that a new member of `group` would receive with auto.offset.reset=earliest."""
        offsets = self.committed_offsets(topic, group)
        records = (line.split(" ", 2) for line in self.read(topic, "%p %o %s"))
        return [body for partition, offset, body in records if int(offset) >= offsets[int(partition)]]

    def committed_offsets(self, topic: str, group: str) -> dict[int, int]:
        """Maps each partition to its offset, or -1. kcat can read them only by joining the group or changing them."""
        partitions = struct.pack(f">i{PARTITIONS}i", PARTITIONS, *range(PARTITIONS))
        request = pack(group) + struct.pack(">i", 1) + pack(topic) + partitions
        return {partition: offset for partition, offset, *_ in self._send_request(OFFSET_FETCH, request, ">iqhh", 3)}

    def count_records(self, topic: str) -> int:
        """Returns the sum of the end offsets of `topic`. This is much faster than starting kcat."""
        partitions = b"".join(struct.pack(">iq", partition, -1) for partition in range(PARTITIONS))
        request = struct.pack(">ii", -1, 1) + pack(topic) + struct.pack(">i", PARTITIONS) + partitions
        return sum(offset for *_, offset in self._send_request(LIST_OFFSETS, request, ">ihqq", 1))

    def _send_request(self, api_key: int, body: bytes, entry_format: str, error_index: int) -> list[tuple[int, ...]]:
        """Sends version 1 of a request for one topic. The response ends in one `entry_format` for each partition."""
        request = struct.pack(">hhi", api_key, 1, 0) + pack("tests") + body
        deadline = time.monotonic() + jvm.TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with socket.create_connection((jvm.LOOPBACK, int(self.address.split(":")[1]))) as connection:
                connection.sendall(struct.pack(">i", len(request)) + request)
                with connection.makefile("rb") as stream:
                    response = stream.read(int.from_bytes(stream.read(4)))
            entries = list(struct.iter_unpack(entry_format, response[-PARTITIONS * struct.calcsize(entry_format) :]))
            if not any(entry[error_index] for entry in entries):
                return entries
            time.sleep(0.02)
        raise jvm.ServerError(f"the request with API key {api_key} still fails after {jvm.TIMEOUT_SECONDS} s")


class KafkaBroker(jvm.Server, KafkaClient):
    """A topic is created, with PARTITIONS partitions, when it is first written to.

    `address` accepts plain connections. Each of `protocols`, such as SASL_SSL, adds a listener to `addresses`; those
    with TLS are advertised as localhost.
    """

    def __init__(
        self,
        directory: Path,
        protocols: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
        java_options: Sequence[str] = jvm.QUICK_START,
        format_options: Sequence[str] = (),
    ) -> None:
        names = ["CONTROLLER", "PLAINTEXT", *protocols]
        ports = dict(zip(names, jvm.free_ports(len(names)), strict=True))
        self.addresses = {name: f"{'localhost' if 'SSL' in name else jvm.LOOPBACK}:{ports[name]}" for name in names}
        KafkaClient.__init__(self, self.addresses["PLAINTEXT"])
        properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{jvm.LOOPBACK}:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in names[1:])]),
            "log.dirs": str(directory / "data"),
            "num.partitions": str(PARTITIONS),
            "offsets.topic.num.partitions": "1",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "500",
            "broker.heartbeat.interval.ms": "100",
            "broker.session.timeout.ms": "2000",
            "log.cleaner.dedupe.buffer.size": "2000000",
            **(settings or {}),
        }
        configuration = directory / "server.properties"
        configuration.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

        libraries = jvm.build_class_path(POM)
        jvm.run_command(
            [
                "java",
                *jvm.QUICK_START,
                "-cp",
                libraries,
                "kafka.tools.StorageTool",
                "format",
                "--cluster-id",
                CLUSTER_ID,
                "--config",
                configuration,
                *format_options,
            ]
        )
        super().__init__(
            directory,
            [
                *java_options,
                "-Xmx1g",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
                "-cp",
                libraries,
                "kafka.Kafka",
                configuration,
            ],
            "Kafka Server started",
        )
