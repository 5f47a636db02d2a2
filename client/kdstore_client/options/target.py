"""TARGET: an index's path, or a server's address."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

import kdstore
from kdstore.errors import UsageError
from kdstore_client import connect
from kdstore_client.options.shared import grouped, scheduler_option

if TYPE_CHECKING:
    from kdstore.interface.index import Index

_FILE = click.Path(exists=True, dir_okay=False)


def is_address(target: str) -> bool:
    return target.startswith(("grpc://", "grpcs://"))


@dataclass(frozen=True)
class Target:
    target: str
    token_file: str | None
    ca: str | None
    cert: str | None
    key: str | None
    timeout: float
    scheduler: str | None

    @property
    def is_remote(self) -> bool:
        return is_address(self.target)

    @contextmanager
    def open(self) -> Iterator["Index"]:
        """One version of the index, however long the command runs."""
        with self._connect() if self.is_remote else self._map() as index, index.snapshot() as version:
            yield version

    def _connect(self) -> "Index":
        if self.scheduler:
            raise UsageError("a server has its own scheduler; give --scheduler to kdstore serve")
        token = None
        if self.token_file and not (token := Path(self.token_file).read_text(errors="replace").strip()):
            raise UsageError(f"{self.token_file} is empty; it should hold the server's token")
        return connect(self.target, token=token, ca=self.ca, cert=self.cert, key=self.key, timeout=self.timeout)

    def _map(self) -> "Index":
        if re.fullmatch(r"\w+://.*|[^/]+:\d+", self.target) and not Path(self.target).exists():
            raise UsageError(f"there is no file {self.target}; a server is written grpc://HOST:PORT[/NAME]")
        return kdstore.open(self.target, self.scheduler)


target_options = grouped(
    "target",
    Target,
    click.argument("target"),
    scheduler_option,
    click.option(
        "--token-file", type=_FILE, envvar="KDSTORE_TOKEN_FILE", help="A server's token; or set KDSTORE_TOKEN."
    ),
    click.option("--ca", type=_FILE, envvar="KDSTORE_CA", help="The authority to trust for grpcs://, as PEM."),
    click.option("--cert", type=_FILE, envvar="KDSTORE_CERT", help="This client's certificate, as PEM."),
    click.option("--key", type=_FILE, envvar="KDSTORE_KEY", help="Its private key, as PEM."),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(0, min_open=True),
        default=60,
        show_default=True,
        help="The longest wait for a server's reply.",
    ),
)
