"""The pytest fixtures for tests that run the drover command."""

import pytest

from command import Drover
from kafka_fixture import KafkaFixture

# Test files that start a JVM or take more than about ten seconds. `./dev test --quick` excludes them.
SLOW_FILES = [
    "amqp/*",
    "kafka/*",
    "test_ctl.py",
    "test_manual.py",
    "test_real_routes.py",
    "test_scale_out.py",
    "test_soak.py",
]


def pytest_collection_modifyitems(items):
    for item in items:
        if any(item.path.match(pattern) for pattern in SLOW_FILES):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Adds the last output of a failed test's processes to its report: the test often sees only that one has exited."""
    report = (yield).get_result()
    if report.failed and "drover" in item.funcargs:
        for running in item.funcargs["drover"].processes[-4:]:
            report.sections.append(
                (f"process {running.process.pid}, exit status {running.process.poll()}", "".join(running.lines[-100:]))
            )


@pytest.fixture(scope="session", autouse=True)
def session_state_home(tmp_path_factory):
    """Keeps the stores of processes that a module's or session's fixture starts out of the user's home directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        monkeypatch.delenv("STATE_DIRECTORY", raising=False)
        yield


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """Gives each test its own XDG_STATE_HOME, so that it sees only the messages that it has stored."""
    directory = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(directory))
    return directory


@pytest.fixture
def drover(tmp_path, tmp_path_factory, monkeypatch):
    # A private socket directory, so that a test sees only its own instances.
    monkeypatch.setenv("DROVER_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
    command = Drover(tmp_path)
    yield command
    for running in command.processes:
        running.process.kill()
        running.wait()


@pytest.fixture
def kafka(drover):
    return KafkaFixture(drover)
