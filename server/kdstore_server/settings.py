"""What a server is told to do, checked before anything starts."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kdstore.errors import UsageError
from kdstore.v1 import protocol


@dataclass(frozen=True)
class Tls:
    cert: bytes
    key: bytes = field(repr=False)
    client_ca: bytes | None


@dataclass(frozen=True)
class Http:
    listen: tuple[str, int]
    names: tuple[str, ...]  # that a Host header may give, besides the server's address
    origins: tuple[str, ...]  # of the web pages that may call


@dataclass(frozen=True)
class Settings:
    indexes: dict[str, Path]
    listen: tuple[str, int]  # a numeric host
    http: Http | None
    metrics: tuple[str, int] | None
    workers: int
    threads: int
    max_streams: int
    grace: int
    verify: bool
    log_format: str
    scheduler: str | None  # whose workers search the shard sets
    tls: Tls | None
    token: str | None = field(repr=False)

    def refuse_exposure(self) -> None:
        for host, _ in (self.listen, self.http.listen) if self.http else (self.listen,):
            if not protocol.is_loopback(host) and not (self.tls and (self.token or self.tls.client_ca)):
                raise UsageError(
                    f"{host} can be reached from other machines; give --tls-cert and --tls-key with --token-file or "
                    "--client-ca, or --insecure to serve without them"
                )
        if self.metrics and not protocol.is_loopback(self.metrics[0]):
            raise UsageError("metrics are plain HTTP with no password; keep --metrics on loopback, or give --insecure")


def named_indexes(arguments: Sequence[str]) -> dict[str, Path]:
    """[NAME=]PATH each. Links stay unresolved, so that repointing one swaps the index."""
    indexes: dict[str, Path] = {}
    for argument in arguments:
        named = None if os.path.lexists(argument) else re.fullmatch(r"([\w.-]+)=(.+)", argument, re.DOTALL)
        path = Path(named[2] if named else argument).absolute()
        name = named[1] if named else re.sub(r"[^\w.-]", "_", path.stem) or "index"
        if name in indexes:
            raise UsageError(f"two indexes would be called {name!r}; name them as NAME=PATH")
        indexes[name] = path
    return indexes


def listening_address(address: str) -> tuple[str, int]:
    """[HOST:]PORT, on loopback where there is no host."""
    host, port = protocol.split_address(f"127.0.0.1:{address}" if address.isdigit() else address)
    return protocol.resolve(host), port


def http_settings(address: str | None, names: Sequence[str], origins: Sequence[str]) -> Http | None:
    if not address:
        if names or origins:
            raise UsageError("--http-host and --allow-origin apply to HTTP; give --http PORT too")
        return None
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise UsageError(f"--http-host takes a name without a port, such as search.example.com, not {name!r:.80}")
    listen = listening_address(address)
    own = [*names, listen[0] if address.isdigit() else protocol.split_address(address)[0]]
    return Http(listen, tuple(name.lower() for name in own), tuple(map(_origin, origins)))


def _origin(text: str) -> str:
    """As a browser sends it: in lower case, and without the scheme's usual port."""
    origin = re.sub(r"^(http://.+):80$|^(https://.+):443$", r"\1\2", text.lower().removesuffix("/"))
    if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[\w.:\[\]-]+", origin, re.ASCII):
        raise UsageError(f"--allow-origin takes an origin such as https://example.com, or *, not {text!r:.80}")
    return origin


def load_token(path: str | None) -> str | None:
    """An empty token is refused: it is more likely a slip than a wish to let everyone in."""
    content = protocol.read_credential(path)
    token = os.environ.get(protocol.TOKEN_VARIABLE) if content is None else content.decode(errors="replace")
    return None if token is None else protocol.checked_token(token)


def load_tls(cert: str | None, key: str | None, client_ca: str | None) -> Tls | None:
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
