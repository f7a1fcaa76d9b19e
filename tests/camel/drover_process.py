"""Runs the drover command from the build directory $DROVER_BUILD."""

import json
import os
import subprocess
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DROVER = str(Path(os.environ.get("DROVER_BUILD", ROOT / "build")).resolve() / "tools" / "drover")
TIMEOUT_SECONDS = 60
ENVIRONMENT = {
    "TZ": "UTC",
    "G_DEBUG": "fatal-criticals",
    "G_SLICE": "always-malloc",
    "UBSAN_OPTIONS": "halt_on_error=1",
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0",
}


def run_until_message(last_message: str, arguments: list[str], directory: Path) -> tuple[int, list[str]]:
    """Runs `drover run`, and sends SIGTERM when it logs `last_message`. Returns the exit status and all messages."""
    messages = []
    is_stopping = False
    with subprocess.Popen(
        [DROVER, "run", "--log-format", "json", *arguments],
        cwd=directory,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **ENVIRONMENT},
    ) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        for line in process.stdout or []:
            messages.append(json.loads(line)["message"] if line.startswith("{") else line)
            if not is_stopping and messages[-1] == last_message:
                is_stopping = True
                process.terminate()
        watchdog.cancel()
    return process.returncode, messages
