"""The benchmark target for Kafka: Drover or Apache Camel consumes records that were written while it was suspended.

Usage: `kafka_target.py broker` starts a broker and prints its address. Otherwise the arguments are those of
route_target.py, with that address in $DROVER_BENCH_KAFKA.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import route_target
from route_target import Engine

sys.path.append(str(Path(__file__).resolve().parents[1] / "servers"))
from kafka_broker import PARTITIONS, KafkaBroker, KafkaClient  # noqa: E402

RECORD_BYTES = 100
KEY_COUNT = 1000
WARM_UP_REQUESTS = 30_000

# Long timeouts keep a suspended consumer in its group. Frequent commits let the end of a round be verified promptly.
CONSUMER_OPTIONS = {
    "autoOffsetReset": "earliest",
    "sessionTimeoutMs": 1_800_000,
    "maxPollIntervalMs": 1_800_000,
    "autoCommitIntervalMs": 100,
    "heartbeatIntervalMs": 100,
    "fetchWaitMaxMs": 100,
}

# With its defaults, Camel waits for lingerMs after each record, and copies fewer than 200 records per second.
CAMEL_TUNING = {"kafka-copy": {"lingerMs": 0, "consumersCount": PARTITIONS}}


def serve_broker() -> None:
    """Runs a broker until standard input closes. Its logs are on tmpfs, and retain about one round of records."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = {
        "log.retention.bytes": "40000000",
        "log.segment.bytes": "20000000",
        "log.segment.delete.delay.ms": "0",
        "log.retention.check.interval.ms": "1000",
        "log.initial.task.delay.ms": "0",
    }
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        with KafkaBroker(Path(directory), settings=settings, java_options=()) as broker:
            print(broker.address, flush=True)
            sys.stdin.read()


def fill_topic(client: KafkaClient, topic: str, count: int, has_keys: bool) -> None:
    for partition in range(PARTITIONS):
        record_count = len(range(partition, count, PARTITIONS))
        lines = [f"{partition}-{key}\t" * has_keys + "x" * RECORD_BYTES + "\n" for key in range(KEY_COUNT)]
        text = "".join(lines) * ((record_count - 2) // KEY_COUNT) + "".join(lines[: (record_count - 2) % KEY_COUNT])
        client.kcat(
            "-P", "-t", topic, "-p", str(partition), "-K", "\t", stdin=f"!BEGIN\n{text}!LAST {partition}\n".encode()
        )


def warm_up_broker(client: KafkaClient, requests: int) -> None:
    """Sends `requests` requests, since a round alone has too few to trigger the broker's JIT compiler."""
    client.create("warm")
    if client.count_records("warm") == 0:
        client.write("warm", ["x" * RECORD_BYTES] * requests, "-X", "batch.num.messages=1", "-X", "linger.ms=0")
        client.read("warm", "", "-X", "max.partition.fetch.bytes=1")


def wait_for_idle_cpus() -> None:
    """Waits up to two seconds for the CPUs to be idle, while the broker finishes JIT compilation and log cleanup."""

    def read_busy_ticks() -> int:
        user, _, system = Path("/proc/stat").read_text().split()[1:4]
        return int(user) + int(system)

    for _ in range(20):
        before = read_busy_ticks()
        time.sleep(0.1)
        if read_busy_ticks() - before <= 2:
            return


def start_engine(workload: str, count: int, directory: Path, client: KafkaClient, name: str) -> Engine:
    """Starts an engine and waits until its partitions are assigned, so that no round includes a rebalance."""
    tuning = CAMEL_TUNING.get(workload, {}) if sys.argv[1] == "camel" else {}
    options: dict[str, object] = {"brokers": client.address, "groupId": name, **CONSUMER_OPTIONS, **tuning}
    warm_up_broker(client, min(count, WARM_UP_REQUESTS))
    client.create(name)
    client.create(f"{name}-copy")
    engine = Engine(
        workload,
        count,
        directory,
        {
            "source": name,
            "sink": f"{name}-copy",
            **{f"camel.component.kafka.{key}": value for key, value in options.items()},
        },
    )
    if "consumersCount" in tuning:
        engine.wait_for_line(
            *(
                rf"(Adding newly assigned partitions: |Took )\[?{name}-{partition}\]?$"
                for partition in range(PARTITIONS)
            )
        )
    else:
        engine.wait_for_line("Adding newly assigned partitions|Took ")
    return engine


def measure_round(workload: str, count: int, directory: Path, engines: dict[str, Engine]) -> float:
    """Returns records per second, from the first record to the last, or for a copy until the broker has them all."""
    client, name = KafkaClient(os.environ["DROVER_BENCH_KAFKA"]), f"{workload}-{os.getpid()}"
    if workload not in engines:
        engines[workload] = start_engine(workload, count, directory, client, name)
    engine, is_copy = engines[workload], workload == "kafka-copy"

    engine.process.send_signal(signal.SIGSTOP)
    fill_topic(client, name, count, has_keys=is_copy)
    total = client.count_records(name)
    if count > KEY_COUNT:
        wait_for_idle_cpus()
    engine.process.send_signal(signal.SIGCONT)

    start_time = engine.wait_for_line("- !BEGIN$")
    end_time = engine.wait_for_line(*(f"- !LAST {partition}$" for partition in range(PARTITIONS)))
    while is_copy and client.count_records(f"{name}-copy") < total:
        time.sleep(0.001)
    end_time = time.perf_counter() if is_copy else end_time

    while sum(client.committed_offsets(name, name).values()) < total:
        time.sleep(0.02)
    if is_copy and client.count_records(f"{name}-copy") != total:
        raise SystemExit(f"{name}-copy has more than {total} records: some were duplicated")
    engine.process.send_signal(signal.SIGSTOP)
    return count / (end_time - start_time)


if __name__ == "__main__":
    if sys.argv[1] == "broker":
        serve_broker()
    else:
        route_target.serve_requests(measure_round)
