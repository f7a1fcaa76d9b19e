"""One Apache Artemis broker on loopback, which speaks AMQP 1.0."""

from collections.abc import Sequence
from pathlib import Path

import jvm

SERVERS_DIRECTORY = Path(__file__).resolve().parent
USER, PASSWORD = "ann", "open-sesame"
MAX_DELIVERY_ATTEMPTS = 3

CONFIGURATION = """<configuration xmlns="urn:activemq"><core xmlns="urn:activemq:core">
  <persistence-enabled>%(persistent)s</persistence-enabled>
  <jmx-management-enabled>false</jmx-management-enabled>
  <journal-type>NIO</journal-type>
  <journal-datasync>false</journal-datasync>
  <journal-buffer-timeout>100000</journal-buffer-timeout>
  <max-disk-usage>100</max-disk-usage>
  <acceptors>%(acceptors)s</acceptors>
  <security-settings>
    <security-setting match="#">%(public_permissions)s</security-setting>
    <security-setting match="private.#">%(private_permissions)s</security-setting>
  </security-settings>
  <address-settings>
    <address-setting match="#">
      <dead-letter-address>dead</dead-letter-address>
      <max-delivery-attempts>-1</max-delivery-attempts>
    </address-setting>
    <address-setting match="limited.#">
      <max-delivery-attempts>%(max_delivery_attempts)d</max-delivery-attempts>
    </address-setting>
    <address-setting match="full.#">
      <max-size-messages>1</max-size-messages>
      <address-full-policy>FAIL</address-full-policy>
    </address-setting>
  </address-settings>
  <addresses><address name="dead"><anycast><queue name="dead"/></anycast></address></addresses>
</core></configuration>
"""


def format_permissions(roles: str) -> str:
    actions = (
        "createAddress deleteAddress createDurableQueue deleteDurableQueue createNonDurableQueue "
        "deleteNonDurableQueue send consume browse manage"
    )
    return "".join(f'<permission type="{action}" roles="{roles}"/>' for action in actions.split())


class ArtemisBroker(jvm.Server):
    """Queues and topics are created on first use.

    Only USER may use those named `private.…`. One named `limited.…` moves a message to the queue `dead` after
    MAX_DELIVERY_ATTEMPTS failures, and one named `full.…` rejects messages once it has one. `url` accepts plain
    connections. Each item of `acceptors`, a query string of Artemis options, adds a port to `ports`.
    """

    def __init__(
        self,
        directory: Path,
        acceptors: Sequence[str] = (),
        persistent: bool = True,
        java_options: Sequence[str] = jvm.QUICK_START,
    ) -> None:
        self.port, *self.ports = jvm.free_ports(1 + len(acceptors))
        self.url = f"amqp://{jvm.LOOPBACK}:{self.port}"
        (directory / "broker.xml").write_text(
            CONFIGURATION
            % {
                "persistent": str(persistent).lower(),
                "acceptors": "".join(
                    f'<acceptor name="a{port}">tcp://{jvm.LOOPBACK}:{port}?protocols=AMQP;{query}</acceptor>'
                    for port, query in zip([self.port, *self.ports], ["", *acceptors], strict=True)
                ),
                "public_permissions": format_permissions("guest,member"),
                "private_permissions": format_permissions("member"),
                "max_delivery_attempts": MAX_DELIVERY_ATTEMPTS,
            }
        )
        libraries = jvm.build_class_path(SERVERS_DIRECTORY / "artemis.pom.xml", SERVERS_DIRECTORY / "Artemis.java")
        super().__init__(
            directory,
            [
                *java_options,
                "-Xmx1g",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
                libraries,
                "Artemis",
                USER,
                PASSWORD,
            ],
            "The broker is up",
        )
