"""The metrics plugin, as Prometheus and a health probe see it."""

import http.client
import json
import re
import signal
import socket
import subprocess
import urllib.parse

import pytest

from command import TEST_TIMEOUT, wait_until

ENABLE_METRICS = ("-p", "drover.management.metrics.port=0")
ROUTES = """
- route:
    id: ticks
    from:
      uri: timer:t?delay=0&period=1&repeatCount=20&includeMetadata=true
      steps:
        - threads: {threadName: Work, poolSize: 2, maxPoolSize: 3, maxQueueSize: -1}
        - to: direct:slow
- route:
    id: slow
    from:
      uri: direct:slow
      steps:
        - delay: {constant: 3}
        - validate: {simple: "${exchangeProperty.CamelTimerCounter} > 5"}
"""
# Keeps one message in flight until a file named go appears.
BLOCKED_ROUTE = """
- route:
    id: blocked
    from:
      uri: timer:t?delay=0&repeatCount=1
      steps:
        - log: blocking
        - pollEnrich: {constant: "file:.?fileName=go&delay=10", timeout: -1}
"""


def request(port, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TEST_TIMEOUT)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(port):
    lines = request(port, "/metrics")[1].split("\n")
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line and line[0] != "#"}


def start_drover(drover, routes, *arguments):
    running = drover.start("run", drover.write("routes.yaml", routes), *ENABLE_METRICS, *arguments)
    running.wait_for_line("Started in")
    return running, int(re.search(r"http://127\.0\.0\.1:(\d+)/metrics", running.output)[1])


def wait_for_ticks(port):
    wait_until(lambda: scrape(port)['drover_route_latency_seconds_count{route="ticks"}'] == 20)


def lint(port):
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=request(port, "/metrics")[1], text=True, capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


@pytest.fixture
def prometheus(drover):
    """Returns a function that starts a Prometheus to scrape a port, and returns a function to query it."""

    def start(target):
        drover.write(
            "prometheus/config.yml",
            json.dumps(
                {
                    "scrape_configs": [
                        {
                            "job_name": "drover",
                            "scrape_interval": "200ms",
                            "static_configs": [{"targets": [f"127.0.0.1:{target}"]}],
                        }
                    ]
                }
            ),
        )
        server = drover.start(
            "--config.file=prometheus/config.yml",
            "--storage.tsdb.path=prometheus/data",
            "--web.listen-address=127.0.0.1:0",
            program="prometheus",
        )
        server.wait_for_line("Server is ready")
        server.wait_for_line("Listening on")
        port = int(re.search(r'"Listening on" address=127\.0\.0\.1:(\d+)', server.output)[1])

        def run_query(query):
            return json.loads(request(port, "/api/v1/query?query=" + urllib.parse.quote(query))[1])["data"]["result"]

        return run_query

    return start


def test_route_and_pool_metrics(drover):
    running, port = start_drover(drover, ROUTES)
    wait_for_ticks(port)
    wait_until(lambda: scrape(port)['drover_route_in_flight_exchanges{route="ticks"}'] == 0)
    samples = scrape(port)
    expected = {
        "drover_ready": 1,
        "drover_stopping": 0,
        'drover_route_status{route="ticks",status="started"}': 1,
        'drover_route_status{route="ticks",status="stopped"}': 0,
        'drover_route_accepted_exchanges_total{route="slow"}': 20,
        'drover_route_exchanges_total{route="slow",outcome="completed"}': 15,
        'drover_route_exchanges_total{route="slow",outcome="failed"}': 5,
        'drover_route_latency_seconds_bucket{route="slow",le="0.0025"}': 0,
        'drover_route_latency_seconds_bucket{route="slow",le="+Inf"}': 20,
        'drover_pool_info{pool="Work",factory="platform",policy="caller-runs"}': 1,
        'drover_pool_core_threads{pool="Work"}': 2,
        'drover_pool_max_threads{pool="Work"}': 3,
        'drover_pool_max_queued_tasks{pool="Work"}': float("inf"),
    }
    assert {name: samples[name] for name in expected} == expected
    assert samples['drover_route_latency_seconds_sum{route="slow"}'] >= 0.06
    assert samples['drover_pool_queue_wait_seconds_count{pool="Work"}'] >= 20
    assert samples['drover_pool_run_time_seconds_count{pool="Work"}'] >= 20
    lint(port)
    running.send_signal()
    assert running.wait() == 0


def test_prometheus_scrapes_it_and_special_characters_are_escaped(drover, prometheus):
    names = ['a"} 1\nfake{b="', "back\\slash", "\x1b[2Jgrüß", "\x1c[2Jgrüß"]
    special = [
        {"route": {"id": name, "from": {"uri": f"seda:{i}", "steps": [{"threads": {"threadName": name}}]}}}
        for i, name in enumerate(names)
    ]
    drover.write("special.yaml", json.dumps(special))
    _, port = start_drover(drover, ROUTES, "special.yaml")
    run_query = prometheus(port)
    wait_for_ticks(port)
    lint(port)
    assert "\x1b" not in request(port, "/metrics")[1]

    wait_until(lambda: run_query('drover_route_latency_seconds_count{route="ticks"} == 20'))
    expected_names = {'a"} 1\nfake{b="', "back\\slash", "\\x1b[2Jgrüß", "\\x1c[2Jgrüß"}
    assert {row["metric"]["route"] for row in run_query("drover_route_info")} == expected_names | {"ticks", "slow"}
    assert {row["metric"]["pool"] for row in run_query("drover_pool_threads")} == expected_names | {"routes", "Work"}
    assert run_query('histogram_quantile(0.5, drover_route_latency_seconds_bucket{route="slow"}) > 0.0025')
    assert run_query("up == 1") and not run_query("fake")


def test_secrets_are_masked(drover):
    _, port = start_drover(drover, "- from: {uri: 'seda://me:hunter2@q', steps: [log: x]}")
    page = request(port, "/metrics")[1]
    assert "seda://me:" in page and "hunter2" not in page


def test_health_checks_reply_during_shutdown(drover):
    running, port = start_drover(drover, BLOCKED_ROUTE)
    running.wait_for_line("blocking")
    wait_until(lambda: request(port, "/health/ready") == (200, "ready\n"))
    running.send_signal()
    running.wait_for_line("Stopping")
    assert request(port, "/health/ready") == (503, "the context is stopping\n")
    assert request(port, "/health/live") == (200, "live\n")
    wait_until(lambda: scrape(port)["drover_oldest_exchange_age_seconds"] > 0)
    samples = scrape(port)
    assert (samples["drover_ready"], samples["drover_stopping"]) == (0, 1)
    assert samples['drover_route_in_flight_exchanges{route="blocked"}'] == 1
    drover.write("go", "")
    assert running.wait() == 0


def test_a_failed_route_is_not_ready(drover):
    running, port = start_drover(
        drover,
        """
- route: {id: victim, from: {uri: "seda:a", steps: [log: x]}}
- from: {uri: "timer:t?delay=0&repeatCount=1", steps: [to: "controlbus:route?routeId=victim&action=fail"]}
""",
    )
    running.wait_for_line("Stopped victim")
    wait_until(lambda: request(port, "/health/ready")[1].startswith("victim: failed: "))
    assert request(port, "/health/ready")[0] == 503
    assert scrape(port)['drover_route_trouble{route="victim"}'] == 1


def test_stalled_clients_block_neither_scrapes_nor_shutdown(drover):
    extra_routes = "".join(f"- from: {{uri: 'direct:{i}', steps: [log: x]}}\n" for i in range(300))
    running, port = start_drover(drover, ROUTES + extra_routes)
    stuck = []
    for sent in (b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 20):
        stuck.append(socket.socket())
        stuck[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck[-1].connect(("127.0.0.1", port))
        stuck[-1].sendall(sent)
    wait_for_ticks(port)
    assert request(port, "/health/live")[0] == 200
    running.send_signal()
    assert running.wait() == 0
    for connection in stuck:
        connection.close()


def test_metrics_reflect_a_reload(drover):
    running, port = start_drover(drover, ROUTES)
    drover.write("routes.yaml", "- route: {id: other, from: {uri: 'seda:a', steps: [log: x]}}")
    running.send_signal(signal.SIGHUP)
    running.wait_for_line("Reloaded")
    wait_until(lambda: 'drover_pool_threads{pool="Work"}' not in scrape(port))
    assert [name for name in scrape(port) if name.startswith("drover_route_info")] == [
        'drover_route_info{route="other",source="seda://a"}'
    ]


def test_other_paths_and_methods_and_disabled_histograms(drover):
    _, port = start_drover(drover, ROUTES, "-p", "drover.management.metrics.histograms=false")
    assert request(port, "/metrics/more")[0] == 404
    assert request(port, "/metrics", "POST")[0] == 405
    assert request(port, "/health/live?verbose", "HEAD") == (200, "")
    wait_until(lambda: scrape(port)['drover_route_exchanges_total{route="slow",outcome="completed"}'] == 15)
    assert scrape(port)['drover_route_latency_seconds_count{route="slow"}'] == 0


def test_disabled_without_a_port(drover):
    running = drover.start("run", drover.write("routes.yaml", ROUTES))
    running.wait_for_line("Started in")
    with open(f"/proc/{running.process.pid}/maps") as maps:
        assert "microhttpd" not in maps.read()


def test_invalid_and_occupied_ports(drover):
    routes = drover.write("routes.yaml", ROUTES)
    assert "65535" in drover("run", routes, "-p", "drover.management.metrics.port=65536", status=2)
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        output = drover("run", routes, "-p", f"drover.management.metrics.port={occupied.getsockname()[1]}", status=1)
    assert "metrics did not start" in output and "in use" in output and "Started ticks" not in output
