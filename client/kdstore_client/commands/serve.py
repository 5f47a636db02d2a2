"""kdstore serve."""

from collections.abc import Callable
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False)


def _option(name: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Each option can also come from a KDSTORE_ variable of the same name."""
    variable = f"KDSTORE_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, envvar=variable, show_envvar=True, show_default=True, **options)


@click.command()
@click.argument("indexes", nargs=-1, required=True, metavar="[NAME=]INDEX...", envvar="KDSTORE_INDEXES")
@_option("--listen", default="127.0.0.1:50051", metavar="[HOST:]PORT", help="Where to listen; port 0 picks a free one.")
@_option("--http", metavar="[HOST:]PORT", help="Also serve HTTP here, with JSON replies.")
@_option("--http-host", metavar="NAME", multiple=True, help="A name that HTTP callers without a token may use for it.")
@_option("--allow-origin", metavar="ORIGIN", multiple=True, help="Let web pages from this origin call over HTTP.")
@_option("--workers", default=1, type=click.IntRange(1, 1024), help="Processes that share the port.")
@_option("--threads", type=click.IntRange(1, 1024), help="Search threads per worker; by default they share the cores.")
@_option("--memory", metavar="SIZE", help="Per worker, for requests and replies in progress. Default: up to 512MB.")
@_option("--scheduler", metavar="ADDRESS", help="Search shard sets on this Dask scheduler's workers.")
@_option("--tls-cert", type=_FILE, help="The server's certificate chain, as PEM.")
@_option("--tls-key", type=_FILE, help="Its private key, as PEM.")
@_option("--client-ca", type=_FILE, help="Admit only clients with a certificate from this authority.")
@_option("--token-file", type=_FILE, help="Admit only clients with this bearer token; or set KDSTORE_TOKEN.")
@_option("--insecure", is_flag=True, help="Listen beyond loopback without TLS and a token or client certificates.")
@_option("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics here.")
@_option("--log-format", default="plain", type=click.Choice(["plain", "json"]), help="How logs are written.")
@_option("--slow-call", default=1.0, type=click.FloatRange(0), metavar="SECONDS", help="Log calls that take so long.")
@_option("--access-log", is_flag=True, help="Log every call, not only slow and refused ones.")
@_option("--max-streams", default=2048, type=click.IntRange(1, 10**6), help="Open streams per worker.")
@_option("--grace", default=30, type=click.IntRange(0, 86_400), help="Seconds that calls get to finish on SIGTERM.")
@_option("--no-verify", is_flag=True, help="Skip the checksums before serving a file.")
def serve(indexes: tuple[str, ...], **options: Any) -> None:
    """Serve indexes over gRPC, and over HTTP if asked.

    An index is named after its file unless NAME is given. Rebuild it at the same path, and the new one is swapped in.
    For a folder of index files, those that are added and removed are followed.

    \b
    Examples:
      kdstore serve iris.h5
      kdstore serve cities.h5 --http 8080
      kdstore serve places=cities.h5 iris.h5 --workers 4 --metrics 9090
      kdstore serve iris.h5 --listen 0.0.0.0:50051 --tls-cert cert.pem --tls-key key.pem --token-file token
    """
    from kdstore.base.machine import usable_cores
    from kdstore_server import settings, supervisor
    from kdstore_server.credentials import CredentialFiles, Credentials

    named, folders = settings.named_indexes(indexes)
    files = CredentialFiles(**{name: options.pop(name) for name in ("tls_cert", "tls_key", "client_ca", "token_file")})
    as_given = ("workers", "max_streams", "grace", "log_format", "access_log", "slow_call", "scheduler")
    chosen = settings.Settings(
        indexes=named,
        folders=folders,
        listen=settings.listening_address(options["listen"]),
        http=settings.http_settings(options["http"], options["http_host"], options["allow_origin"]),
        metrics=options["metrics"] and settings.listening_address(options["metrics"]),
        credentials=Credentials.read(files),
        memory=settings.worker_memory(options["memory"], options["workers"]),
        threads=options["threads"] or max(usable_cores() // options["workers"], 1),
        verify=not options["no_verify"],
        **{name: options[name] for name in as_given},
    )
    if chosen.scheduler and not folders and not any(path.is_dir() for path in chosen.indexes.values()):
        raise click.UsageError("--scheduler searches shard sets, and none is given; build one with --shards")
    if not options["insecure"]:
        chosen.refuse_exposure()
    supervisor.serve(chosen)
