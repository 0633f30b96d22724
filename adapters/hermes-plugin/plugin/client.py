"""A2A's JSON-RPC binding, with every failure sorted into "had no effect" and "may have had one"."""

from __future__ import annotations

import json
import socket
import ssl
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import URLError

from .errors import OutcomeUnknown, Refused, TaskNotFound, Unreachable
from .hermes import Json
from .settings import checked_endpoint, is_loopback

BEFORE_SENDING = (ConnectionRefusedError, socket.gaierror, ssl.SSLCertVerificationError)
#: The errors that come before any work. An internal error or any other code may come at any time.
REFUSALS = (-32700, -32600, -32601, -32602, -32001, -32002, -32003, -32004, -32005, -32007, -32008, -32009)
INTERNAL_ERRORS = (-32603, -32006)
#: Gateways give these statuses also for a request that they have passed on.
AFTER_WORK = (303, 408, 409, 424, 499)
#: A shorter token could be any word of a reply.
SHORTEST_HIDDEN_TOKEN = 8


def dig(value: Any, *keys: str) -> Any:
    """The value at a path of outside data, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def checked_task(task: Any) -> Json:
    fields = (dig(task, "id"), dig(task, "contextId"), dig(task, "status", "state"))
    if not all(isinstance(field, str) for field in fields):
        raise OutcomeUnknown("The router's reply holds no task.")
    return dict(task)


def proves_refusal(status: int, code: Any) -> bool:
    if status in (401, 403):
        return True
    if status >= 500 or status in AFTER_WORK or code in INTERNAL_ERRORS:
        return False
    return status >= 300 or code in REFUSALS


def failure_of(status: int, body: Any) -> Exception | None:
    code = dig(body, "error", "code")
    if status < 300 and code is None:
        return None
    details = dig(body, "error", "data")
    info = details[0] if isinstance(details, list) and details else None
    reason = dig(info, "reason")
    words = dig(body, "error", "message") or f"The endpoint answered with HTTP {status}."
    text = f"{reason}: {words}" if reason else str(words)
    is_said = dig(info, "metadata", "refused") == "true" or reason == "SERVER_OVERLOADED"
    if not is_said and not proves_refusal(status, code):
        return OutcomeUnknown(text)
    if 300 <= status < 400:
        return Refused(f"{text} Redirects are not followed: correct the endpoint setting.")
    if status == 401:
        return Refused(
            f"{text} Set it in this Hermes profile's .env as CODEX_A2A_BEARER_TOKEN, or as token_env names."
        )
    if code == -32001:
        return TaskNotFound(text)
    return Unreachable(text) if code == -32000 else Refused(text)


class Client:
    def __init__(self, endpoint: str, token: str, timeout: float) -> None:
        self._endpoint = checked_endpoint(endpoint)
        self._token = token
        self._timeout = timeout
        # `build_opener` would add redirects, and a proxy from the environment even for loopback.
        self._opener = request.OpenerDirector()
        is_tls = endpoint.lower().startswith("https:")
        self._opener.add_handler(request.HTTPSHandler() if is_tls else request.HTTPHandler())
        if not is_loopback(endpoint):
            self._opener.add_handler(request.ProxyHandler())

    def extensions(self) -> list[Any]:
        listed = dig(self._exchange("/.well-known/agent-card.json", None, {}), "capabilities", "extensions")
        return [dig(extension, "uri") for extension in listed or []]

    def call(self, method: str, params: Json) -> Json:
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        if extensions := dig(params, "message", "extensions"):
            headers["A2A-Extensions"] = ", ".join(extensions)
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        result = dig(self._exchange("/", body.encode(), headers), "result")
        if not isinstance(result, dict):
            raise OutcomeUnknown("The endpoint's reply is not that of an A2A agent.")
        return result

    def _exchange(self, path: str, body: bytes | None, headers: dict[str, str]) -> Any:
        outgoing = request.Request(self._endpoint + path, body, {"A2A-Version": "1.0", **headers})
        try:
            with self._opener.open(outgoing, timeout=self._timeout) as response:
                status, text = response.status, response.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, BEFORE_SENDING):
                raise Unreachable(
                    f"Cannot reach {self._endpoint} ({cause}). Is `a2a-router start` running?"
                ) from None
            raise OutcomeUnknown(f"No reply came from {self._endpoint} ({type(cause).__name__}).") from None

        # Codex can read the file in which Hermes keeps the token, and quote it.
        if len(self._token) >= SHORTEST_HIDDEN_TOKEN:
            text = text.replace(json.dumps(self._token)[1:-1], "[token]")
        try:
            reply = json.loads(text)
        except (ValueError, RecursionError):
            reply = None
        if failure := failure_of(status, reply):
            raise failure
        return reply
