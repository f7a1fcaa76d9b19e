"""Temporary TLS certificates for servers on loopback."""

from pathlib import Path

import jvm

STORE_PASSWORD = "store-s3cret"


def create_certificates(directory: Path) -> None:
    """Creates a CA `authority`, which signs `broker` and `client` for the name localhost, and an `unrelated` CA.

    Each has NAME.key and NAME.crt, and both together in NAME.pem. `broker` and `client` also have NAME.p12. trust.jks
    is a keytool truststore that contains `authority`.
    """

    def create_certificate(name: str, *options: str | Path) -> None:
        key, certificate = directory / f"{name}.key", directory / f"{name}.crt"
        jvm.run_command(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-days",
                "2",
                "-subj",
                f"/CN={name}",
                "-keyout",
                key,
                "-out",
                certificate,
                *options,
            ]
        )
        (directory / f"{name}.pem").write_text(key.read_text() + certificate.read_text())

    create_certificate("authority")
    create_certificate("unrelated")
    for name in "broker", "client":
        create_certificate(
            name,
            "-CA",
            directory / "authority.crt",
            "-CAkey",
            directory / "authority.key",
            "-addext",
            "subjectAltName=DNS:localhost",
            "-addext",
            "basicConstraints=CA:FALSE",
        )
        jvm.run_command(
            [
                "openssl",
                "pkcs12",
                "-export",
                "-in",
                directory / f"{name}.pem",
                "-out",
                directory / f"{name}.p12",
                "-passout",
                f"pass:{STORE_PASSWORD}",
            ]
        )
    jvm.run_command(
        [
            "keytool",
            "-importcert",
            "-noprompt",
            "-file",
            directory / "authority.crt",
            "-keystore",
            directory / "trust.jks",
            "-storepass",
            STORE_PASSWORD,
        ]
    )
