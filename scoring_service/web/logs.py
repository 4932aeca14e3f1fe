"""Logs as JSON lines that hold no name, response or token."""

import logging
import re
import time
import traceback

import orjson
from gunicorn import glogging

LOG = logging.getLogger("gunicorn.error")

# Gunicorn quotes the request line in these, and a link or receipt is part of it.
_QUOTING = re.compile(r"^(Invalid request from ip=[^ ]*|Error handling request).*", re.DOTALL)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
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
