"""One request to the gateway, with the standard library."""

import os
from urllib.parse import urlencode
from urllib.request import Request, urlopen

URL = os.environ.get("JOBGATE_URL", "http://127.0.0.1:8300")
TOKEN = os.environ.get("JOBGATE_TOKEN")


def call(method, path, body=None, **query):
    """Returns the status and the body. A refusal raises HTTPError, whose body is the problem as JSON."""
    request = Request(f"{URL}{path}?{urlencode(query)}", body, {"Content-Type": "text/plain"}, method=method)
    if TOKEN:
        request.add_header("Authorization", f"Bearer {TOKEN}")
    with urlopen(request, timeout=query.get("wait", 0) + 30) as answer:
        return answer.status, answer.read()
