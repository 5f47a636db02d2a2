"""The OpenAPI description, made from the same table of routes that requests are read by."""

from typing import Any

from kdstore_server.http.routes import FORMS, OPTIONS, OTHER_NAMES, ROUTES, Route

_MEMBERS: dict[str, dict[str, Any]] = {
    "query": {"type": "integer", "description": "The query's position in the request, from 0, or the row asked about."},
    "rank": {"type": ["integer", "null"], "description": "1 for the nearest."},
    "row": {"type": ["integer", "null"], "description": "The point's position among the input's data rows, from 0."},
    "distance": {"type": ["number", "null"], "description": "In metres on a geo index, and in degrees on a sky index."},
    "label": {"type": ["string", "number", "boolean", "null"], "description": "The winner, or null if nobody voted."},
    "probability": {"type": ["number", "null"], "description": "The winner's share of the vote."},
    "value": {
        "type": ["number", "null"],
        "description": "The mean, or null if no neighbour has a value. Several columns have their own names instead.",
    },
    "count": {"type": "integer", "description": "The number of points within the radius."},
}
_CELL = {"type": ["string", "number", "boolean", "null"]}
_INDEX = {
    "type": "object",
    "description": "What `kdstore info --format json` prints. An index that cannot answer now has only its name.",
    "required": ["name"],
    "properties": {
        "name": {"type": "string"},
        "version": {"type": "string"},
        "points": {"type": "integer"},
        "metric": {"type": "string"},
        "coords": {"type": "array", "items": {"type": "string"}},
        "columns": {"type": "object", "additionalProperties": {"enum": ["int", "float", "bool", "text"]}},
    },
}
_ERROR = {
    "type": "object",
    "required": ["error", "type"],
    "properties": {
        "error": {"type": "string", "description": "The cause and, where there is one, the fix."},
        "type": {"type": "string", "description": "The name of the Python exception, such as DataError."},
        "row": {"type": "integer", "description": "The position of the point at fault, if one is."},
    },
}
_HEALTH = {"type": "object", "required": ["status"], "properties": {"status": {"const": "serving"}}}


def description(names: list[str]) -> dict[str, Any]:
    index = {"name": "index", "in": "path", "required": True, "schema": {"type": "string", "examples": names}}
    paths = {
        "/healthz": {"get": _operation("health", "Whether every index can answer", _HEALTH) | {"security": []}},
        "/openapi.json": {"get": _operation("openapi", "This description", {"type": "object"})},
        "/v1": {"get": _operation("list", "The server's indexes", {"type": "array", "items": _INDEX})},
        "/v1/{index}": {"parameters": [index], "get": _operation("describe", "One index, with its classes", _INDEX)},
    }
    paths |= {f"/v1/{{index}}/{name}": {"parameters": [index], **_query(name, route)} for name, route in ROUTES.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "kdstore", "version": "1", "summary": "Exact nearest-neighbour search"},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": {"Error": _ERROR},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(name: str, summary: str, schema: dict[str, Any]) -> dict[str, Any]:
    failure = {"description": "Why the request failed", **_content({"$ref": "#/components/schemas/Error"})}
    responses = {"200": {"description": summary, **_content(schema)}, "default": failure}
    return {"operationId": name, "summary": summary, "responses": responses}


def _content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _query(name: str, route: Route) -> dict[str, Any]:
    record = {
        "type": "object",
        "required": [member for member in route.members if member != "value"],
        "properties": {member: _MEMBERS[member] for member in route.members},
        "additionalProperties": _CELL,
    }
    records = {"type": "array", "items": record}
    members = {option: _in_a_body(option) for option in route.options}
    members |= {other: members[option] for other, option in OTHER_NAMES.items() if option in members}
    body = {"type": "object", "properties": members, "additionalProperties": False}
    return {
        "get": _operation(name, route.summary, records) | {"parameters": [_in_a_url(o, route) for o in route.options]},
        "post": _operation(f"{name}_batch", route.summary, records) | {"requestBody": _content(body)},
    }


def _plain_schema(name: str) -> dict[str, Any]:
    option = OPTIONS[name]
    return FORMS[option.form][0] | ({"enum": list(option.choices)} if option.choices else {})


def _in_a_url(name: str, route: Route) -> dict[str, Any]:
    option, schema = OPTIONS[name], _plain_schema(name)
    return {
        "name": name,
        "in": "query",
        "description": option.description,
        "required": name in route.required,
        "schema": {"type": "array", "items": schema} if option.repeats else schema,
    }


def _in_a_body(name: str) -> dict[str, Any]:
    option = OPTIONS[name]
    return {"description": option.description, "anyOf": [*FORMS[option.form][1], _plain_schema(name)]}
