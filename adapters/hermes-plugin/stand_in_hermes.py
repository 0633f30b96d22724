"""Loads the plugin as Hermes does, with a stand-in `ctx`, and runs the tool calls that come as JSON lines.

Usage: stand_in_hermes.py HERMES_HOME [terminal]. Settings are read from HERMES_HOME/settings.json, whose
key "inject" says how `inject_message` behaves: "accept", "refuse" or "raise".
"""

from __future__ import annotations

import importlib.util
import json
import logging
import sys
import tempfile
import threading
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Callable

SESSION: ContextVar[str] = ContextVar("session", default="")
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
    sessions = sys.modules["gateway.session_context"] = ModuleType("gateway.session_context")
    vars(sessions)["get_session_env"] = lambda name: SESSION.get() if name == "HERMES_SESSION_KEY" else ""
    ctx = Context(Path(sys.argv[1]), "terminal" in sys.argv[2:])
    load_plugin().register(ctx)

    def run(call: dict[str, Any]) -> None:
        SESSION.set(call.get("session", ""))
        try:
            emit(id=call["id"], reply=ctx.handlers[call["tool"]](call["args"], task_id="hermes-own-id"))
        except Exception as error:
            emit(id=call["id"], raised=repr(error))

    for line in sys.stdin:
        threading.Thread(target=run, args=(json.loads(line),), daemon=True).start()


if __name__ == "__main__":
    main()
