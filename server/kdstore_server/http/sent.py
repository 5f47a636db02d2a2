"""What a caller sent in a URL and a JSON body, before it is checked against an index."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

import numpy as np

from kdstore.errors import UsageError
from kdstore_server.answering.job import BRIEF_REQUEST_BYTES
from kdstore_server.http.bodies import parse_body
from kdstore_server.http.routes import OPTIONS, OTHER_NAMES, Route

Given = dict[str, Any]  # by an option's name; one that repeats has a list

_NOT_OPTIONS = (
    "point",
    "row",
    "key",
    "low",
    "high",
    "version",
)  # what a repeated request varies, and what picks its index
_OBJECT_BYTES = 16  # for each byte of JSON
_IN_A_URL = re.compile(r"&(points?|rows?|keys?|low|high|version)=([^&]*)")


class Sent:
    """`subjects` has what is asked about. The other options stay unread, as `key`, until they prove to be new."""

    def __init__(self, route: Route, query: bytes, body: bytes) -> None:
        self._route, self._members, self.size = route, {}, len(query) + len(body)
        self.subjects: Given = {}
        parts = _IN_A_URL.split("&" + query.decode("latin-1"))
        self.key = self._query = "".join(parts[::3])
        for place in range(1, len(parts), 3):
            text = parts[place + 1]
            if "%" in text or "+" in text or not text.isascii():
                text = unquote_plus(text.encode("latin-1").decode(errors="replace"))
            self._add(self.subjects, parts[place], text)
        self.option_bytes = 0
        if body:
            document, self.option_bytes = parse_body(body)
            for name, value in _members(document, route).items():
                if OTHER_NAMES.get(name, name) in _NOT_OPTIONS:
                    self._add(self.subjects, name, value)
                else:
                    self._members[name] = value
            if len(body) <= BRIEF_REQUEST_BYTES:
                self.key += f" {self._members!r}"  # a URL has no space

    @property
    def memory(self) -> int:
        """About what it holds."""
        values = (*self.subjects.values(), *self._members.values())
        return (
            sum(value.nbytes for value in values if isinstance(value, np.ndarray)) + _OBJECT_BYTES * self.option_bytes
        )

    def clear(self) -> None:
        self.subjects, self._members = {}, {}

    def options(self) -> Given:
        given: Given = {}
        try:
            pairs = parse_qsl(self._query.encode("latin-1").decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise UsageError("the URL's options are not UTF-8") from None
        for name, value in (*pairs, *self._members.items()):
            self._add(given, name, value)
        return given

    def _add(self, given: Given, spelled: str, value: Any) -> None:
        name, known = OTHER_NAMES.get(spelled, spelled), self._route.options
        if name not in known:
            raise UsageError(f"there is no option {spelled!r:.60} here; this route takes {', '.join(known)}")
        if value is None:
            return
        if OPTIONS[name].repeats and not isinstance(value, np.ndarray) and isinstance(given.get(name, []), list):
            given.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        elif name in given:
            raise UsageError(f"{name} is given twice")
        else:
            given[name] = value


def _members(document: Any, route: Route) -> dict[str, Any]:
    """A body is an object of options, or only the list of points or rows."""
    if not isinstance(document, dict | list | np.ndarray):
        raise UsageError('the body must be a JSON object, such as {"points": [[1, 2], [3, 4]], "k": 3}')
    return document if isinstance(document, dict) else {route.required[0]: document}
