"""Logs of the long-running processes: a JSON object on each line of stderr."""

import json
import logging
import os
import re
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message", "data"}
_SECRET_NAME = re.compile("PASSWORD|TOKEN|SECRET|KEY$")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


class JsonFormatter(logging.Formatter):
    """Logins in URLs, and the values of secret variables, are masked."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(
            {n: self._masked(v) if isinstance(v, str) else v for n, v in entry.items()}, default=str
        )

    def __init__(self) -> None:
        super().__init__()
        self._secrets = [v for n, v in os.environ.items() if _SECRET_NAME.search(n) and len(v) >= 6]

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _LOGIN.sub("***@", text)


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("urbankg").setLevel(logging.INFO)
    logging.getLogger("neo4j").propagate = False
    logging.captureWarnings(True)
