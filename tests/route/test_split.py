"""A streaming split keeps only a bounded window of its file in memory, whatever the file's size."""

import pytest

from command import SANITIZED, get_test_size

ROUTE = """
- from:
    uri: "file:in?initialDelay=0&noop=true"
    steps:
      - split:
          tokenize: "\\n"
          streaming: true
          parallelProcessing: true
          steps:
            - delay: {constant: 1}
            - filter:
                simple: "${exchangeProperty.CamelSplitComplete}"
                steps: [{log: "parts: ${exchangeProperty.CamelSplitSize}"}]
"""


@pytest.mark.skipif(SANITIZED, reason="the sanitizers retain freed memory")
@pytest.mark.parametrize("line_bytes", [1 << 10, 1 << 16, 1 << 20])
def test_memory_is_bounded(drover, line_bytes):
    line_count = get_test_size(128 << 20, 5 << 30) // line_bytes
    drover.write("route.yaml", ROUTE)
    drover.write("in/big", "")
    with (drover.directory / "in/big").open("wb") as input_file:
        for _ in range(line_count):
            input_file.write(b"x" * (line_bytes - 1) + b"\n")

    process = drover.start("run", "route.yaml")
    process.wait_for_line(f"parts: {line_count}")
    peak_rss_kib = process.get_peak_rss_kib()
    process.send_signal()
    (drover.directory / "in/big").unlink()
    assert process.wait() == 0
    assert peak_rss_kib < 50 << 10
