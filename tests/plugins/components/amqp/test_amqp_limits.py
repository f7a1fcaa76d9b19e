"""The limits that a broker announces, against a minimal AMQP peer that has small ones."""

import threading

import pytest
from proton.handlers import MessagingHandler
from proton.reactor import ApplicationEvent, Container, EventInjector

from command import get_logged_messages
from jvm import LOOPBACK, free_ports

CHANNEL_MAX = 3
MAX_MESSAGE_SIZE = 1000


class LimitedPeer(MessagingHandler):
    def __init__(self):
        super().__init__()
        self.address = f"{LOOPBACK}:{free_ports(1)[0]}"
        self.injector = EventInjector()
        self.received = []

    def on_start(self, event):
        event.container.selectable(self.injector)
        event.container.listen(self.address)

    def on_connection_bound(self, event):
        event.transport.channel_max = CHANNEL_MAX

    def on_link_opening(self, event):
        event.link.target.address = event.link.remote_target.address
        event.link.max_message_size = MAX_MESSAGE_SIZE

    def on_message(self, event):
        self.received.append((event.link.target.address, event.message.body))


@pytest.fixture
def peer():
    handler = LimitedPeer()
    container = Container(handler)
    handler.on_stop_requested = lambda event: container.stop()
    thread = threading.Thread(target=container.run, daemon=True)
    thread.start()
    yield handler
    handler.injector.trigger(ApplicationEvent("stop_requested"))
    thread.join()


def send_words(drover, peer, words, destination):
    """Sends each of `words` in turn, and returns the messages of the exceptions."""
    route = f"""
- from:
    uri: timer:once?delay=0&repeatCount=1
    steps:
      - setBody: {{constant: "{",".join(words)}"}}
      - split:
          tokenize: ","
          steps:
            - setHeader: {{name: CamelJmsDestinationName, simple: "{destination}"}}
            - doTry:
                steps: [to: "amqp:unused?brokerUrl=amqp://{peer.address}"]
                doCatch: [{{exception: java.lang.Exception, steps: [log: "caught ${{exception.message}}"]}}]
"""
    running = drover.start("run", drover.write("route.yaml", route), "--max-messages", 1)
    assert running.wait() == 0, running.output
    return get_logged_messages(running, "caught")


def test_an_oversized_message_fails_alone(drover, peer):
    (error,) = send_words(drover, peer, ["a", "x" * MAX_MESSAGE_SIZE, "b"], "orders")
    assert f"exceeds the broker's max-message-size ({MAX_MESSAGE_SIZE}) for orders" in error
    assert peer.received == [("orders", "a"), ("orders", "b")]


def test_destinations_can_outnumber_channels(drover, peer):
    words = [f"queue{number}" for number in range(3 * CHANNEL_MAX)]
    assert send_words(drover, peer, words, "${body}") == []
    assert peer.received == [(word, word) for word in words]
