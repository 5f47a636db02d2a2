"""What a server is told to do, checked before anything starts."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kdstore.base.machine import size_in_bytes, usable_memory
from kdstore.errors import UsageError
from kdstore.v1 import protocol
from kdstore_server.credentials import Credentials

_USUAL_MEMORY = 512 * 10**6


@dataclass(frozen=True)
class Http:
    listen: tuple[str, int]
    names: tuple[str, ...]  # that a Host header may give, besides the server's address
    origins: tuple[str, ...]  # of the web pages that may call


@dataclass(frozen=True)
class Settings:
    indexes: dict[str, Path]
    folders: tuple[Path, ...]  # of more indexes, which come and go
    listen: tuple[str, int]  # a numeric host
    http: Http | None
    metrics: tuple[str, int] | None
    workers: int
    threads: int
    memory: int  # bytes, for one worker's requests and replies
    max_streams: int
    grace: int
    verify: bool
    log_format: str
    access_log: bool
    slow_call: float  # seconds
    scheduler: str | None  # whose workers search the shard sets
    credentials: Credentials

    def refuse_exposure(self) -> None:
        tls, token = self.credentials.tls, self.credentials.token
        for host, _ in (self.listen, self.http.listen) if self.http else (self.listen,):
            if not protocol.is_loopback(host) and not (tls and (token or tls.client_ca)):
                raise UsageError(
                    f"{host} can be reached from other machines; give --tls-cert and --tls-key with --token-file or "
                    "--client-ca, or --insecure to serve without them"
                )
        if self.metrics and not protocol.is_loopback(self.metrics[0]):
            raise UsageError("metrics are plain HTTP with no password; keep --metrics on loopback, or give --insecure")


def named_indexes(arguments: Sequence[str]) -> tuple[dict[str, Path], tuple[Path, ...]]:
    """From [NAME=]PATH each: the indexes, and the folders of them. Links stay, so that repointing one swaps it."""
    indexes: dict[str, Path] = {}
    folders = []
    for argument in arguments:
        named = None if os.path.lexists(argument) else re.fullmatch(r"([\w.-]+)=(.+)", argument, re.DOTALL)
        path = Path(named[2] if named else argument).absolute()
        name = named[1] if named else name_for(path)
        if not named and path.is_dir() and not _is_shard_set(path):
            folders.append(path)
        elif name in indexes:
            raise UsageError(f"two indexes would be called {name!r}; name them as NAME=PATH")
        else:
            indexes[name] = path
    return indexes, tuple(folders)


def _is_shard_set(folder: Path) -> bool:
    from kdstore.shards.folder import is_set  # it loads NumPy, which a server of single files need not wait for twice

    return is_set(folder)


def name_for(path: Path) -> str:
    return re.sub(r"[^\w.-]", "_", path.stem) or "index"


def worker_memory(size: str | None, workers: int) -> int:
    """By default, all workers together take at most a quarter of what the server may use."""
    return min(_USUAL_MEMORY, usable_memory() // 4 // workers) if size is None else size_in_bytes(size)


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
