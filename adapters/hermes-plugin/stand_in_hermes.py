"""Loads the plugin as Hermes does, with a stand-in `ctx`, and runs the tool calls that come as JSON lines.

Usage: stand_in_hermes.py HERMES_HOME [terminal]. Settings are read from HERMES_HOME/settings.json, whose
key "inject" says how `inject_message` behaves: "accept", "refuse" or "raise".

With the key "scopes", it is a gateway that serves several profiles, and this one is not the first: its
secrets are in HERMES_HOME/secrets.json. The value says which of Hermes' ways to bind them it has.
With "unscoped", it forgets to bind them for a tool call.
"""

from __future__ import annotations

import importlib.util
import json
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Callable

SESSION: ContextVar[str] = ContextVar("session", default="")
SECRETS: ContextVar[dict[str, str] | None] = ContextVar("secrets", default=None)
OUTPUT = threading.Lock()


def emit(**event: Any) -> None:
    with OUTPUT:
        print(json.dumps(event), flush=True)


class State:
    """Like Hermes' own, each get and each set is atomic, and a pair of them is not."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir

    def _read(self) -> dict[str, Any]:
        path = self.data_dir / "state.json"
        return dict(json.loads(path.read_text())) if path.exists() else {}

    def get(self, key: str, default: Any = None) -> Any:
        return self._read().get(key, default)

    def set(self, key: str, value: Any) -> None:
        self.data_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=self.data_dir, delete=False) as file:
            json.dump({**self._read(), key: value}, file)
        Path(file.name).replace(self.data_dir / "state.json")


class Context:
    def __init__(self, home: Path, is_terminal: bool) -> None:
        self._home = home
        self._manager = SimpleNamespace(_cli_ref=object() if is_terminal else None)
        self.state = State(home / "plugin-data")
        self.handlers: dict[str, Callable[..., str]] = {}

    def get_config(self, key: str, default: Any = None) -> Any:
        return json.loads((self._home / "settings.json").read_text()).get(key, default)

    def register_tool(self, name: str, toolset: str, schema: object, handler: Callable[..., str]) -> None:
        self.handlers[name] = handler
        emit(tool={"name": name, "toolset": toolset, "schema": schema})

    def on_unload(self, callback: Callable[[], object]) -> None:
        self.handlers["unload"] = lambda *_, **__: json.dumps(callback())

    def inject_message(self, content: str, role: str = "user", *, session_key: str | None = None) -> bool:
        behaviour: str = self.get_config("inject", "accept")
        wake = {"content": content, "role": role, "session": session_key}
        emit(**{"wake" if behaviour == "accept" else "failedWake": wake})
        if behaviour == "raise":
            raise RuntimeError("no conversation")
        return behaviour == "accept"


def provide(module: str, **members: object) -> None:
    vars(sys.modules.setdefault(module, ModuleType(module))).update(members)


def secrets_in(home: Path) -> dict[str, str]:
    return dict(json.loads((home / "secrets.json").read_text()))


def get_secret(name: str) -> str | None:
    secrets = SECRETS.get()
    if secrets is None:
        raise RuntimeError(f"Hermes could not read {name}")
    return secrets.get(name)


@contextmanager
def bind_profile_scope(home: Path, *, hydrate_secrets: bool = True) -> Iterator[None]:
    bound = SECRETS.set(secrets_in(home))
    try:
        yield
    finally:
        SECRETS.reset(bound)


def serve_several_profiles(home: Path, scopes: str) -> None:
    provide("hermes_constants", get_hermes_home=lambda: home)
    provide("agent.secret_scope", get_secret=get_secret, is_multiplex_active=lambda: True)
    if scopes == "bind_profile_scope":
        provide("agent.runtime_scope", bind_profile_scope=bind_profile_scope)
    else:
        provide(
            "agent.secret_scope",
            build_profile_secret_scope=secrets_in,
            set_secret_scope=SECRETS.set,
            reset_secret_scope=SECRETS.reset,
        )
    # Hermes' loader binds the plugin's home alone, so the first profile's secrets may be in force.
    SECRETS.set(dict(os.environ))


def load_plugin() -> ModuleType:
    """Under a name that is not its folder's, so that only relative imports work."""
    spec = importlib.util.spec_from_file_location(
        "hermes_codex", Path(__file__).parent / "plugin/__init__.py"
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    logging.basicConfig(level=logging.DEBUG)
    provide(
        "gateway.session_context",
        get_session_env=lambda name: SESSION.get() if name == "HERMES_SESSION_KEY" else "",
    )
    home = Path(sys.argv[1])
    ctx = Context(home, "terminal" in sys.argv[2:])
    if scopes := ctx.get_config("scopes"):
        serve_several_profiles(home, scopes)
    load_plugin().register(ctx)

    def run(call: dict[str, Any]) -> None:
        SESSION.set(call.get("session", ""))
        if scopes and not ctx.get_config("unscoped"):
            SECRETS.set(secrets_in(home))
        try:
            emit(id=call["id"], reply=ctx.handlers[call["tool"]](call["args"], task_id="hermes-own-id"))
        except Exception as error:
            emit(id=call["id"], raised=repr(error))

    for line in sys.stdin:
        threading.Thread(target=run, args=(json.loads(line),), daemon=True).start()


if __name__ == "__main__":
    main()
