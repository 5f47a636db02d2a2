"""One line per event on standard error, as plain text or JSON."""

import json
import logging
from datetime import UTC, datetime

from kdstore.base.text import printable

log = logging.getLogger("kdstore.server")


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), super().format(record)
        if self._as_json:
            return json.dumps(
                {"time": time, "level": level, "pid": record.process, "message": message}
                | getattr(record, "fields", {})
            )
        # File and column names must not forge a line or steer a terminal.
        return f"{time} {level} [{record.process}] {printable(message)}"


def _worth_logging(record: logging.LogRecord) -> bool:
    """gRPC reports a write to a caller that has gone as an error, if it had not yet noticed the going."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "ExecuteBatchError")


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(log_format == "json"))
    handler.addFilter(_worth_logging)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    own = logging.getLogger("kdstore")
    own.handlers.clear()
    own.propagate = True
    own.setLevel(logging.INFO)
