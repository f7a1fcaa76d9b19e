"""drover top, in a real terminal."""

import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from command import DROVER, TEST_TIMEOUT
from instances import SPECIAL_NAME, Instance, build_named_route, start_saturated_shop


class Terminal:
    """A private tmux server."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments, check=True):
        return subprocess.run(
            ["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, arguments)],
            check=check,
            text=True,
            capture_output=True,
            timeout=TEST_TIMEOUT,
        ).stdout

    def open(self, columns, lines, locale="C.UTF-8"):
        self.tmux(
            "new-session",
            "-d",
            "-x",
            columns,
            "-y",
            lines,
            "sh",
            "-c",
            f"trap : INT; G_DEBUG=fatal-criticals LC_ALL={locale} {shlex.quote(str(DROVER))} top --interval 0.1;"
            " echo status $?; exec cat",
        )

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for_screen(self, *patterns, without=()):
        deadline = time.monotonic() + TEST_TIMEOUT / 4
        while True:
            screen = self.tmux("capture-pane", "-p")
            if all(re.search(each, screen, re.M) for each in patterns) and not any(each in screen for each in without):
                return screen
            assert time.monotonic() < deadline, f"timed out waiting for {patterns} in\n{screen}"
            time.sleep(0.02)


@pytest.fixture
def terminal(drover, tmp_path_factory):
    window = Terminal(tmp_path_factory.mktemp("tmux") / "socket")
    yield window
    window.tmux("kill-server", check=False)


def test_shows_pools_routes_exchanges_and_shutdown(drover, terminal):
    shop = start_saturated_shop(drover, options=["orders=4"])
    terminal.open(120, 30)
    terminal.wait_for_screen(
        rf"^shop  running  pid {shop.pid}",
        r"^pricing +platform +■+ 1/1 +■+ 2/2 +·+ 1 ",
        r"^ticks +started +[1-9][\d.]* .*[▂-▇].* [\d.]+ms +[\d.]+ms +timer:",
        r"^pricing +started +0 .* 1 +3 +0 +- +- +seda:",
        r"^pricing +look-up +[\d.]+m?s",
    )
    shop.ctl("set", "pool/pricing", "max-queue-size=4")
    terminal.wait_for_screen(r"1/1 +■+·+ 2/4 ")

    shop.running.send_signal()
    terminal.wait_for_screen("^shop  stopping", r"^Drained +[■·]+ 3 pending", r"^Timeout +■·+ 23h59m left")
    shop.running.send_forcing_signal()
    terminal.wait_for_screen("by force, with 3 abandoned", "^status 3", without=["POOL"])


def test_fits_any_terminal_size(drover, terminal):
    start_saturated_shop(drover)
    terminal.open(40, 10)
    terminal.wait_for_screen(r"^pricing +■+ 1/1 +■+ 2/2$", "^ROUTE.*RATE/s.*FAILED", "^OLDEST", without=["FACTORY"])
    for columns, lines in [(1, 1), (2, 30), (200, 2), (9, 4)]:
        terminal.resize(columns, lines)
        terminal.wait_for_screen(r"\A(s|…|\s*$)" if columns < 9 else r"\Ashop")
    terminal.resize(150, 40)
    terminal.wait_for_screen("FACTORY.*REJECTED", "P99 +SOURCE", "q: quit$")
    terminal.resize(30, 5)
    terminal.wait_for_screen("^POOL 1-1/2", "^ROUTE 1-1/3", without=["OLDEST"])
    terminal.tmux("send-keys", "q")
    terminal.wait_for_screen("^status 0")


def test_one_long_table_scrolls(drover, terminal):
    Instance(
        drover,
        routes="".join(
            f"- route: {{id: r{number}, from: {{uri: 'direct:{number}', steps: [log: x]}}}}\n"
            for number in range(1, 100)
        )
        + "- route: {id: busy, from: {uri: 'timer:a?period=10', steps: [setBody: {constant: x}]}}",
    )
    terminal.open(80, 12)
    terminal.wait_for_screen(r"^ROUTE 1-\d+/100.*\nbusy ")
    terminal.tmux("send-keys", "Tab", "Tab", "Down", "Down", "Down", "Up")
    terminal.wait_for_screen(r"^ROUTE 3-12/100.*\nr3 ", without=["POOL"])
    terminal.tmux("send-keys", *["NPage"] * 20)
    terminal.wait_for_screen(r"^ROUTE 91-100/100", "^busy ")


@pytest.mark.parametrize("locale, expected", [("C.UTF-8", "日本"), ("C", r"\?\?\?\?")])
def test_control_characters_in_names_are_escaped(drover, terminal, locale, expected):
    Instance(drover, SPECIAL_NAME, build_named_route(SPECIAL_NAME))
    terminal.open(300, 24, locale)
    name = re.escape(r'a "b"\n\x1b[2J\x1b]0;x\x07\x1f\u009b\u202e/') + expected + r" \$\(c\)"
    screen = terminal.wait_for_screen(
        rf"\A{name}  running", rf"^{name} +platform", rf"^{name} +started", rf"^{name} +{name}\."
    )
    assert screen.isascii() == (locale == "C")


def test_keys_work_while_the_instance_is_suspended(drover, terminal):
    shop = Instance(drover)
    terminal.open(80, 24)
    terminal.wait_for_screen("running")
    shop.running.send_signal(signal.SIGSTOP)
    terminal.wait_for_screen("^shop  not responding")
    terminal.tmux("send-keys", "C-c")
    terminal.wait_for_screen("^status 0")


def test_without_a_terminal_suggests_ctl(drover):
    assert "drover ctl" in drover("top", status=2)


def test_shows_the_number_of_stored_messages(drover, terminal):
    routes = """
- from: {uri: "timer:t?delay=0&period=1&repeatCount=2", steps: [to: "seda:work"]}
- from: {uri: "seda:work", steps: [validate: {simple: "${body} == 'valid'"}]}
"""
    drover.start("run", drover.write("failing.yaml", routes)).wait_for_line("Stored the failed exchange", 2)
    terminal.open(120, 30)
    terminal.wait_for_screen(r" 2 stored\b")
