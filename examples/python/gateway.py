"""One request to the gateway, with the standard library."""

import json
import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

URL = os.environ.get("JOBGATE_URL", "http://127.0.0.1:8300").rstrip("/")
TOKEN = os.environ.get("JOBGATE_TOKEN")


class Refused(Exception):
    """The gateway said no, and would say so again."""

    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.problem = problem


class Unavailable(Exception):
    """The gateway or its backend is away or busy. The same request may succeed after `retry_after` seconds."""

    def __init__(self, cause, retry_after=1):
        super().__init__(cause)
        self.retry_after = retry_after


def is_temporary(status):
    return status in (408, 429) or status >= 500


def call(method, path, body=None, headers=(), **query):
    """Returns the status and the bytes of the answer. A dict is sent as JSON."""
    content_type = "text/plain"
    if isinstance(body, dict):
        body, content_type = json.dumps(body).encode(), "application/json"
    request = Request(f"{URL}{path}?{urlencode(query)}", body, dict(headers), method=method)
    request.add_header("Content-Type", content_type)
    if TOKEN:
        request.add_header("Authorization", f"Bearer {TOKEN}")
    try:
        with urlopen(request, timeout=query.get("wait", 0) + 10) as answer:
            return answer.status, answer.read()
    except HTTPError as error:
        if is_temporary(error.code):
            seconds = error.headers.get("Retry-After", "")
            raise Unavailable(error, int(seconds) if seconds.isdecimal() else 1) from None
        from_gateway = error.headers.get_content_type() == "application/problem+json"
        raise Refused(json.load(error) if from_gateway else {"code": None, "detail": str(error)}) from None
    except (OSError, HTTPException) as error:
        raise Unavailable(error) from None
