"""Starts drover instances for the tests of ps, ctl, top and D-Bus."""

import json
import os
from pathlib import Path

from command import wait_until

# Three messages enter a pool with one thread, and are delayed there for a day. Another route fires every 20 ms.
SHOP = """
- route:
    id: orders
    from:
      uri: "timer:orders?period=1&delay=0&repeatCount={{orders:3}}"
      steps:
        - to: "seda:pricing"
- route:
    id: pricing
    from:
      uri: "seda:pricing"
      steps:
        - threads: {threadName: pricing, poolSize: 1, maxPoolSize: 1, maxQueueSize: 2, rejectedPolicy: Abort}
        - delay: {id: look-up, constant: "{{work:24h}}", asyncDelayed: false}
- route:
    id: ticks
    from:
      uri: "timer:ticks?period=20&delay=0"
      steps:
        - delay: {constant: 5}
"""

# A name with quotes, terminal escape sequences and shell syntax, and the form in which it is displayed.
SPECIAL_NAME = 'a "b"\n\x1b[2J\x1b]0;x\x07\x1f\x9b\u202e/日本 $(c)'
SPECIAL_NAME_ESCAPED = r'a "b"\n\x1b[2J\x1b]0;x\x07\x1f\u009b\u202e/日本 $(c)'


def build_named_route(name):
    """Returns a route whose id, pool and step are named after `name`, with one message that stays in flight."""
    quoted = json.dumps(name)
    return (
        f"- route: {{id: {quoted}, from: {{uri: 'timer:a?repeatCount=1&delay=0', steps: ["
        f"{{threads: {{threadName: {quoted}}}}}, {{delay: {{id: {json.dumps(name + '.')}, constant: 24h}}}}]}}}}"
    )


class Instance:
    def __init__(self, drover, name="shop", routes=SHOP, options=(), **start_options):
        self.drover, self.name = drover, name
        self.file = drover.write(f"routes-{len(drover.processes)}.yaml", routes)
        pairs = (f"camel.main.name={name}", "camel.main.shutdown-timeout=86400", *options)
        self.running = drover.start("run", self.file, *(f"--property={pair}" for pair in pairs), **start_options)
        self.pid = self.running.process.pid
        self.running.wait_for_line("Started in")

    @property
    def socket(self):
        return next(Path(os.environ["DROVER_RUNTIME_DIR"]).glob(f"{self.pid}-*"))

    def ctl(self, *arguments, status=0):
        return self.drover("ctl", self.pid, *arguments, status=status)

    def json(self, *arguments):
        return json.loads(self.ctl("--json", *arguments))

    def wait_for_value(self, target, key, value):
        wait_until(lambda: self.ctl("get", target, key) == f"{value}\n")
        return self


def start_saturated_shop(drover, **start_options):
    """Starts SHOP, and waits until the thread and the queue of its pricing pool are full."""
    shop = Instance(drover, **start_options)
    return shop.wait_for_value("pool/pricing", "queued", 2).wait_for_value("pool/pricing", "active", 1)
