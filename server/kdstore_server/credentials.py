"""The server's certificates and token, which can be read again while it runs."""

import os
import ssl
from dataclasses import dataclass, field

from kdstore.errors import UsageError
from kdstore.v1 import protocol


@dataclass(frozen=True)
class Tls:
    cert: bytes
    key: bytes = field(repr=False)
    client_ca: bytes | None


@dataclass(frozen=True)
class CredentialFiles:
    tls_cert: str | None
    tls_key: str | None
    client_ca: str | None
    token_file: str | None


@dataclass(frozen=True)
class Credentials:
    files: CredentialFiles
    tls: Tls | None
    token: bytes | None = field(repr=False)

    @classmethod
    def read(cls, files: CredentialFiles) -> "Credentials":
        return cls(files, _load_tls(files.tls_cert, files.tls_key, files.client_ca), _load_token(files.token_file))


@dataclass
class Keyring:
    """What a worker's transports look at for each connection or call. Whether it has TLS or a token never changes."""

    current: Credentials


def _load_token(path: str | None) -> bytes | None:
    """An empty token is refused: it is more likely a slip than a wish to let everyone in."""
    content = protocol.read_credential(path)
    token = os.environ.get(protocol.TOKEN_VARIABLE) if content is None else content.decode(errors="replace")
    return None if token is None else protocol.checked_token(token).encode()


def _load_tls(cert: str | None, key: str | None, client_ca: str | None) -> Tls | None:
    if not (cert or key or client_ca):
        return None
    chain, private, roots = map(protocol.read_credential, (cert, key, client_ca))
    if not (cert and chain and private):
        raise UsageError("TLS needs both --tls-cert and --tls-key, as PEM files")
    try:  # gRPC would say only that it failed to bind
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key, password="")
        if client_ca:
            context.load_verify_locations(client_ca)
    except OSError as error:
        raise UsageError(f"the TLS files must be PEM, and the key unencrypted and the certificate's: {error}") from None
    return Tls(chain, private, roots)
