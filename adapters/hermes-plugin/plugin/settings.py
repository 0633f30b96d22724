"""The plugin's settings, read at each use so that a change needs no restart."""

from __future__ import annotations

import ipaddress
import re
from urllib.parse import urlsplit

from .errors import Refused
from .hermes import Context
from .profile import secret


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_endpoint(url: str) -> str:
    # No message repeats the URL, which may hold a password.
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url or re.search(r"[^!-~]|[@?#]", url):
        raise Refused("The endpoint setting must be an http or https URL with no credentials or query.")
    if parts.scheme != "https" and not is_loopback(url):
        raise Refused("The endpoint setting must use https unless it is on loopback.")
    return url


def endpoint(ctx: Context) -> str:
    return checked_endpoint(str(ctx.get_config("endpoint") or "http://127.0.0.1:9910").strip().rstrip("/"))


def timeout(ctx: Context) -> float:
    try:
        return max(1.0, min(float(ctx.get_config("timeout")), 300.0))
    except (TypeError, ValueError):
        return 30.0


def token(ctx: Context) -> str:
    # No message repeats the setting, in case the token itself was put there.
    named = ctx.get_config("token_env")
    value = secret(str(named or "CODEX_A2A_BEARER_TOKEN")).strip()
    if named and not value:
        raise Refused(
            "The variable that the token_env setting names is not set in this Hermes profile's .env."
        )
    if re.search(r"[^ -~]", value):
        raise Refused("The bearer token has a character that an HTTP header cannot carry.")
    return value


def wakes(ctx: Context) -> bool:
    return str(ctx.get_config("wake", True)).lower() != "false"
