"""examples/indexer keeps each key's order, cancels a job, and drains on SIGTERM, on every factory."""

import hashlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from command import BUILD

CHUNK_BYTES = 256 * 1024


def compute_hash(content: bytes) -> str:
    chunks = [content[start : start + CHUNK_BYTES] for start in range(0, len(content) + 1, CHUNK_BYTES)]
    return hashlib.sha256("".join(hashlib.sha256(chunk).hexdigest() for chunk in chunks).encode()).hexdigest()


def read_until(lines: Iterator[str], text: str) -> None:
    assert any(text in line for line in lines), f"the output ended without {text!r}"


@pytest.mark.parametrize("factory", ["platform", "fixed", "work-stealing", "virtual"])
def test_indexer(tmp_path: Path, factory: str) -> None:
    slow_content, last_content = os.urandom(5 * CHUNK_BYTES + 7), b"last"
    os.mkfifo(tmp_path / "slow")
    (tmp_path / "last").write_bytes(last_content)
    command = ["timeout", "--foreground", "--signal=KILL", "100", BUILD / "examples/indexer-example", tmp_path]

    with subprocess.Popen(
        [*command, f"drover.threadpool.factory={factory}", "drover.threadpool.pool-size=3"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        print("index endless /dev/zero\ncancel endless", file=process.stdin, flush=True)
        read_until(process.stdout, "job-1 cancelled endless")
        print(f"index ../a {tmp_path}/slow\nindex ../a {tmp_path}/last", file=process.stdin, flush=True)
        read_until(process.stdout, "job-3 accepted")

        with (tmp_path / "slow").open("wb") as pipe:
            process.send_signal(signal.SIGTERM)
            # The pool rejects new jobs once it drains.
            probe_outcome = ""
            while "shutting down" not in probe_outcome:
                print(f"index probe {tmp_path}/missing", file=process.stdin, flush=True)
                probe_outcome = next(line for line in process.stdout if "failed probe" in line)
            pipe.write(slow_content)
        output = process.stdout.read()

    assert process.returncode == 0, output
    assert f"job-2 stored ..%2Fa: {compute_hash(slow_content)}" in output
    assert f"job-3 stored ..%2Fa: {compute_hash(last_content)}" in output
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.suffix == ".sha256"} == {
        "..%2Fa.sha256": compute_hash(last_content)
    }
