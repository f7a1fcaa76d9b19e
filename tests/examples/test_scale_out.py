"""examples/scale-out behaves as its README describes, with the settings of its Kubernetes manifest."""

import http.client
import json
import re
import threading

import yaml

import jvm
from command import ROOT, TEST_TIMEOUT, get_test_size, stop_process, wait_until
from faults import ReadinessProbe
from kafka_fixture import SHORT_INTERVAL_OPTIONS

EXAMPLE = ROOT / "examples/scale-out"
DEPLOYMENT = next(yaml.safe_load_all((EXAMPLE / "kubernetes.yaml").read_text()))["spec"]
POD = DEPLOYMENT["template"]["spec"]
(CONTAINER,) = POD["containers"]


class Replica:
    """A process with the container's command and environment, except that every address is on loopback."""

    def __init__(self, kafka):
        self.readiness = ReadinessProbe()
        (self.port,) = jvm.free_ports(1)
        environment = {
            entry["name"]: kafka.broker.address if "BROKERS" in entry["name"] else jvm.LOOPBACK
            for entry in CONTAINER["env"]
        }
        arguments = [
            EXAMPLE if argument == CONTAINER["volumeMounts"][0]["mountPath"] else argument
            for argument in CONTAINER["command"][1:]
        ]
        self.running = kafka.drover.start(
            *arguments,
            "-p",
            f"camel.server.port={self.port}",
            *self.readiness.options,
            "-p",
            "pricing.work=1",
            *(f"--property=camel.component.kafka.{key}={value}" for key, value in SHORT_INTERVAL_OPTIONS.items()),
            env=environment,
        )
        self.readiness.wait_until_ready()

    def post_order(self, **fields):
        connection = http.client.HTTPConnection(jvm.LOOPBACK, self.port, timeout=TEST_TIMEOUT)
        connection.request("POST", "/orders", json.dumps(fields), {"Content-Type": "application/json"})
        status = connection.getresponse().status
        connection.close()
        return status


def test_the_manifest_is_consistent_with_the_properties():
    options = dict(re.findall(r"^([\w.-]+) = (\d+)", (EXAMPLE / "application.properties").read_text(), re.MULTILINE))
    ports = {port["name"]: str(port["containerPort"]) for port in CONTAINER["ports"]}
    assert ports == {"http": options["camel.server.port"], "metrics": options["drover.management.metrics.port"]}
    assert POD["terminationGracePeriodSeconds"] > sum(
        map(
            int,
            [
                CONTAINER["lifecycle"]["preStop"]["exec"]["command"][1],
                options["camel.main.shutdown-timeout"],
                options["drover.shutdown.await-termination"],
            ],
        )
    )


def test_a_rolling_update_prices_each_order_once_and_in_sequence(kafka):
    for topic in "orders", "orders-priced", "orders-refused":
        kafka.broker.create(topic)
    replicas = [Replica(kafka) for _ in range(DEPLOYMENT["replicas"])]
    for probe in "readinessProbe", "livenessProbe":
        assert replicas[0].readiness.get_response(CONTAINER[probe]["httpGet"]["path"])[0] == 200
    assert replicas[0].post_order(customer="c0", quantity="many") == 202

    statuses, is_finished = [], threading.Event()

    def post_orders():
        while not is_finished.is_set():
            number = len(statuses)
            statuses.append(replicas[number % len(replicas)].post_order(customer=f"c{number % 7}", quantity=number + 1))

    client_thread = threading.Thread(target=post_orders)
    client_thread.start()
    try:
        for index, old_replica in enumerate(list(replicas)):
            replicas[index] = Replica(kafka)

            # Simulates preStop: the old replica receives no requests for a while before SIGTERM.
            min_count = len(statuses) + get_test_size(30, 1000)
            wait_until(lambda min_count=min_count: len(statuses) >= min_count)
            stop_process(old_replica.running)
    finally:
        is_finished.set()
        client_thread.join()

    wait_until(lambda: len(kafka.broker.read("orders-priced")) >= len(statuses))
    for replica in replicas:
        stop_process(replica.running)
    priced = [json.loads(order) for order in kafka.broker.read("orders-priced")]
    assert set(statuses) == {202}
    assert [order["quantity"] for order in sorted(priced, key=lambda order: order["customer"])] == [
        quantity for customer in range(7) for quantity in range(customer + 1, len(statuses) + 1, 7)
    ]
    assert [json.loads(order)["quantity"] for order in kafka.broker.read("orders-refused")] == ["many"]
