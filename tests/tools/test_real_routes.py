"""Third-party route files, one directory per case, from $DROVER_REAL_ROUTES or else ../shared/real-routes."""

import re
import shutil
from pathlib import Path

import pytest

from command import REAL_ROUTES

NEEDS_A_SERVER = re.compile(r"""uri[=:]\s*["']?(amqp|kafka|jetty|platform-http)\b""")


def read_routes(case):
    return "".join(path.read_text() for path in sorted(case.iterdir()) if path.suffix in (".xml", ".yaml"))


CASES = [case for case in sorted(REAL_ROUTES.glob("*")) if case.is_dir()]


def write_driver(drover, case):
    """Writes a route that sends messages to each direct and seda route of `case`, with the headers that they read."""
    sources = re.findall(r"""from[\s:]+uri[=:]\s*["']?((?:direct|seda):[\w-]+)""", read_routes(case))
    headers = {"foo": "mock:recipient", "myId": "1", "key": "1", "max": "5", "throttleValue": "5"}
    return drover.write(
        "driver.xml",
        f"""<route><from uri="timer:driver?delay=0&amp;repeatCount=1"/>
      {"".join(f'<setHeader name="{name}"><constant>{value}</constant></setHeader>' for name, value in headers.items())}
      {"".join(f'<setBody><constant>a,b</constant></setBody><to uri="{uri}"/>' * 3 for uri in sources)}
      <log message="all sent"/></route>""",
    )


@pytest.mark.skipif(not CASES, reason=f"there is no {REAL_ROUTES}")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_checks_and_runs(drover, case):
    shutil.copytree(case, drover.directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for directory in [drover.directory, *filter(Path.is_dir, drover.directory.rglob("*"))]:
        directory.chmod(0o700)
    assert "valid" in drover("check", ".")
    if NEEDS_A_SERVER.search(read_routes(case)):
        return  # Running it would connect to, or listen on, addresses that the test does not own.

    running = drover.start(
        "run",
        ".",
        write_driver(drover, case),
        "-p",
        "camel.component.timer.delay=0",
        "-p",
        "camel.component.file.initial-delay=0",
    )
    running.wait_for_line("all sent")
    running.send_signal()
    assert running.wait() == 0, running.output
    assert "ERROR" not in running.output or "throwException" in read_routes(case), running.output
