"""The durable record of each job. It holds ids and states, and never a prompt or a result."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, fields

from . import locks
from .errors import Refused
from .hermes import Json, State

UNKNOWN = "outcome_unknown"
REJECTED = "TASK_STATE_REJECTED"
FINAL = ("TASK_STATE_COMPLETED", "TASK_STATE_FAILED", "TASK_STATE_CANCELED", REJECTED)
ASKING = ("TASK_STATE_INPUT_REQUIRED", "TASK_STATE_AUTH_REQUIRED")

KEPT = 200
#: Hermes allows a plugin 10 MiB of state, so results that nobody reads cannot stay for ever.
KEPT_UNREAD = 2000
LISTED = ("handle_id", "context_id", "message_id", "remote_task_id", "state", "updated_at")
INTERNAL = ("owner", "session_key", "question", "answers", "read", "woken")


@dataclass
class Handle:
    """The fields up to `updated_at` are named as codex-a2a-gateway stores them, so its handles load."""

    handle_id: str
    endpoint: str = ""
    context_id: str = ""
    #: Of the message that started the job.
    message_id: str = ""
    remote_task_id: str = ""
    state: str = UNKNOWN
    failure_code: str = ""
    attempt_number: int = 0
    preferences: Json = field(default_factory=dict)
    origin: Json = field(default_factory=dict)
    result_id: str | None = None
    acknowledged_result_id: str | None = None
    updated_at: float = field(default_factory=time.time)
    #: The Hermes process and the session that sent the newest message.
    owner: str = ""
    session_key: str = ""
    #: The `id` of the question that the model was shown last, and its `code` if it is an approval.
    question: Json = field(default_factory=dict)
    #: That question for each answer that the model gave a message id.
    answers: dict[str, Json] = field(default_factory=dict)
    #: The newest result ids that a tool has returned, and the one that a wake has announced.
    read: list[str] = field(default_factory=list)
    woken: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.state in FINAL or bool(self.failure_code)

    @property
    def is_unread(self) -> bool:
        return bool(self.owner and self.result_id) and self.result_id not in self.read

    def summary(self) -> Json:
        return {name: getattr(self, name) for name in LISTED}

    def info(self) -> Json:
        return {name: value for name, value in asdict(self).items() if name not in INTERNAL}


def pick(handles: list[Handle], task_id: str) -> Handle:
    for handle in handles:
        if task_id in (handle.handle_id, handle.remote_task_id):
            return handle
    raise Refused("task_id names no known handle. codex_a2a_list shows them.")


def pruned(handles: list[Handle]) -> list[Handle]:
    """Newest first, without the finished ones past the limit. An open job is never dropped."""
    newest_first = sorted(handles, key=lambda handle: handle.updated_at, reverse=True)
    return [
        handle
        for rank, handle in enumerate(newest_first)
        if not handle.is_finished or rank < (KEPT_UNREAD if handle.is_unread else KEPT)
    ]


class Handles:
    def __init__(self, state: State) -> None:
        self._state = state
        self._threads = threading.Lock()

    def all(self) -> list[Handle]:
        names = {known.name for known in fields(Handle)}
        return [
            Handle(**{name: value for name, value in saved.items() if name in names})
            for saved in self._state.get("handles", [])
        ]

    def get(self, task_id: str) -> Handle:
        return pick(self.all(), task_id)

    @contextmanager
    def edit_all(self) -> Iterator[list[Handle]]:
        """Hermes locks each get and set but not the pair, and its CLI and gateway share one state."""
        with self._threads, closing(locks.acquire(self._state.data_dir / "handles.lock", 30)):
            handles = self.all()
            before = [asdict(handle) for handle in handles]
            yield handles
            after = [asdict(handle) for handle in pruned(handles)]
            if after != before:
                self._state.set("handles", after)

    @contextmanager
    def edit(self, task_id: str) -> Iterator[Handle]:
        with self.edit_all() as handles:
            yield pick(handles, task_id)
