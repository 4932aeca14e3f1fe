"""Logs as JSON lines that hold no name, response or token."""

import logging
import re
import sys
import time
import traceback
from contextlib import suppress

import orjson
from gunicorn import glogging

LOG = logging.getLogger("gunicorn.error")
REQUEST_ID = "scoring.request_id"  # its key in the WSGI environment

# Gunicorn quotes the request line in these, and a link or receipt is part of it.
_QUOTING = re.compile(r"^(Invalid request from ip=[^ ]*|Error handling request).*", re.DOTALL)


def request(**fields: object) -> None:
    """Log one request, at a tenth of the cost of `logging`. A full disk stops no scoring."""
    line = {"time": _time(time.time()), "level": "info", "message": "request"} | fields
    with suppress(OSError):
        sys.stderr.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE).decode())


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": _time(record.created),
            "level": record.levelname.lower(),
            "message": _QUOTING.sub(r"\1", record.getMessage()),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text can quote a record, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return orjson.dumps(line | getattr(record, "fields", {})).decode()


class Logger(glogging.Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        for handler in self.error_log.handlers:
            handler.setFormatter(JsonFormatter())
