"""The secrets of one Hermes profile. A gateway serves many, and its `os.environ` is only the first one's."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from .errors import Refused


def _of_hermes(module: str, name: str) -> Any:
    """None if this release of Hermes lacks it."""
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def secret(name: str) -> str:
    """A variable of the profile that this call is for, or ""."""
    get_secret = _of_hermes("agent.secret_scope", "get_secret") or os.environ.get
    try:
        return str(get_secret(name) or "")
    except RuntimeError:
        # Hermes' own message repeats the name, where the token itself may have been put.
        raise Refused("Hermes has not said which profile this call is for. Restart its gateway.") from None


@contextmanager
def own_secrets() -> Iterator[None]:
    """Binds the secrets that the active home has now, as Hermes does for a turn.

    Hermes loads a plugin under its profile's home, but with no secrets or with those of whoever caused the
    load, so a thread that starts then needs this.
    """
    home = _of_hermes("hermes_constants", "get_hermes_home")
    if bind := _of_hermes("agent.runtime_scope", "bind_profile_scope"):
        # Turns fetch from a password manager. A thread that polls must not.
        with bind(home(), hydrate_secrets=False):
            yield
    elif _serves_several():
        scopes = import_module("agent.secret_scope")
        # Only this one keeps what the first profile has from the environment, as from systemd.
        build = _of_hermes("tui_gateway.launch_profile_policy", "owner_secret_scope")
        bound = scopes.set_secret_scope((build or scopes.build_profile_secret_scope)(home()))
        try:
            yield
        finally:
            scopes.reset_secret_scope(bound)
    else:
        yield


def _serves_several() -> bool:
    checks = [
        _of_hermes("agent.secret_scope", name) for name in ("is_multiplex_active", "serves_routed_profile")
    ]
    return any(check() for check in checks if check)
