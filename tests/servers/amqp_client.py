"""An AMQP client that is independent of Drover, built on Proton's Python binding."""

from collections.abc import Iterable
from typing import Any
from unittest import mock

from proton import Data, Delivery, Message, SSLUnavailable, symbol
from proton.reactor import Container, LinkOption
from proton.utils import BlockingConnection

TIMEOUT_SECONDS = 120
DRAIN_CREDIT = 1_000_000


class DestinationKind(LinkOption):
    """Marks a link's address as a queue or a topic, as a JMS client does."""

    def __init__(self, name: str) -> None:
        self.name = name

    def apply(self, link: Any) -> None:
        capabilities = (link.target if link.is_sender else link.source).capabilities
        capabilities.put_array(False, Data.SYMBOL)
        capabilities.enter()
        capabilities.put_symbol(symbol(self.name))


def encode_text(text: str) -> bytes:
    """Encodes a durable text message of under 256 bytes, many times faster than Message.encode()."""
    content = text.encode()
    return b"\x00\x53\x70\xc0\x02\x01\x41\x00\x53\x77\xa1" + bytes([len(content)]) + content


def decode_message(encoded: bytes) -> Message:
    """Proton decodes a binary value as a memoryview that does not keep its buffer alive, so this copies it to bytes."""

    def copy_binary(value: Any) -> Any:
        return bytes(value) if isinstance(value, memoryview) else value

    message = Message()
    message.decode(encoded)
    message.body = copy_binary(message.body)
    if message.properties is not None:
        message.properties = {name: copy_binary(value) for name, value in message.properties.items()}
    return message


def create_container() -> Any:
    """Returns a Container without TLS, which would load all of the system's certificates."""
    with mock.patch("proton._reactor.SSLConfig", side_effect=SSLUnavailable):
        return Container()


class Client:
    """Each call opens its own connection, so the broker may be restarted between calls."""

    def __init__(self, url: str, **credentials: Any) -> None:
        self._url = url
        self._credentials = credentials

    def connect(self) -> Any:
        return BlockingConnection(
            self._url,
            timeout=TIMEOUT_SECONDS,
            container=create_container(),
            allow_insecure_mechs=True,
            **self._credentials,
        )

    def send(self, address: str, messages: Iterable[str | bytes | Message], kind: str = "queue") -> None:
        """Sends short texts, encoded messages or Message objects. Returns when the broker has accepted all of them."""
        connection = self.connect()
        sender = connection.create_sender(address, options=DestinationKind(kind))
        link, deliveries = sender.link, []
        for index, message in enumerate(messages):
            deliveries.append(link.delivery(str(index)))
            link.stream(
                encode_text(message)
                if isinstance(message, str)
                else message
                if isinstance(message, bytes)
                else message.encode()
            )
            link.advance()
        for delivery in deliveries:
            if not delivery.settled:
                connection.wait(lambda delivery=delivery: delivery.settled)
            if delivery.remote_state != Delivery.ACCEPTED:
                raise ConnectionError(f"the broker refused a message: {delivery.remote.condition}")
        connection.close()

    def receive_encoded(self, queue: str) -> list[bytes]:
        """Consumes every message that is in `queue` now."""
        received = []
        while batch := self._drain(queue):  # the broker may end a drain before the queue is empty
            received += batch
        return received

    def _drain(self, queue: str) -> list[bytes]:
        """Uses a new connection: Artemis never completes a drain that closely follows another on the same session."""
        connection = self.connect()
        link = connection.container.create_receiver(
            connection.conn, queue, handler=_NullHandler(), options=DestinationKind("queue")
        )
        link.drain(DRAIN_CREDIT)
        connection.wait(lambda: not link.draining() and not (link.current and link.current.partial))
        received = []
        while (delivery := link.current) and not delivery.partial:
            received.append(link.recv(delivery.pending))
            link.advance()
            delivery.update(Delivery.ACCEPTED)
            delivery.settle()
        connection.close()
        return received

    def receive_all(self, queue: str) -> list[Message]:
        return [decode_message(encoded) for encoded in self.receive_encoded(queue)]

    def receive_texts(self, queue: str) -> list[str]:
        """A fast path for texts of under 256 bytes, whose body is the last section of the message."""
        return [encoded.rpartition(b"\x00\x53\x77\xa1")[2][1:].decode() for encoded in self.receive_encoded(queue)]


class Management:
    """Calls Artemis's queue operations that return an integer, such as getMessageCount and removeAllMessages."""

    def __init__(self, client: Client) -> None:
        connection = client.connect()
        self._replies = connection.create_receiver(None, dynamic=True)
        self._requests = connection.create_sender("activemq.management")

    def call(self, queue: str, operation: str) -> int:
        self._requests.send(
            Message(
                "[]",
                reply_to=self._replies.link.remote_source.address,
                properties={"_AMQ_ResourceName": f"queue.{queue}", "_AMQ_OperationName": operation},
            )
        )
        result = self._replies.receive().body
        self._replies.accept()
        return int(result.strip("[]"))


class _NullHandler:
    """An event handler that neither reads nor settles deliveries."""
