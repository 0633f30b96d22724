"""What the plugin uses of Hermes."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Protocol

Json = dict[str, Any]


class State(Protocol):
    @property
    def data_dir(self) -> Path: ...
    def get(self, key: str, default: Any = None) -> Any: ...
    def set(self, key: str, value: Any) -> None: ...


class Context(Protocol):
    @property
    def state(self) -> State: ...
    def get_config(self, key: str, default: Any = None) -> Any: ...
    def register_tool(self, name: str, toolset: str, schema: Json, handler: Callable[..., str]) -> object: ...
    def inject_message(self, content: str, role: str = "user", *, session_key: str | None = None) -> bool: ...


def session_key() -> str:
    """The gateway session of the tool call that runs now, or "". Hermes has no public way to ask."""
    try:
        from gateway.session_context import get_session_env
    except ImportError:
        return ""
    return str(get_session_env("HERMES_SESSION_KEY") or "")


def is_terminal_chat(ctx: Context) -> bool:
    """Hermes' CLI takes every injected message for itself, whichever session the message names."""
    return getattr(getattr(ctx, "_manager", None), "_cli_ref", None) is not None
