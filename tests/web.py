"""A plain HTTP client for tests."""

import http.client
import json
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit


def connection(server, context=None):
    address = urlsplit(server.http_url).netloc
    if context:
        return closing(http.client.HTTPSConnection(address, timeout=60, context=context))
    return closing(http.client.HTTPConnection(address, timeout=60))


def call(server, path, body=None, headers=None, method=None, context=None):
    """POST if there is a body, which is sent as JSON unless it is bytes."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    with connection(server, context) as link:
        link.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        reply = link.getresponse()
        text = reply.read().decode()
    is_json = text and reply.headers["content-type"] == "application/json"
    return SimpleNamespace(status=reply.status, headers=reply.headers, text=text, json=is_json and json.loads(text))
