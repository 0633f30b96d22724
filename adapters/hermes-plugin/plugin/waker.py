"""Follows open jobs in the background, and tells their conversations of results that nobody has read."""

from __future__ import annotations

import contextvars
import logging
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import locks, settings
from .errors import OutcomeUnknown, Refused
from .handles import ASKING, Handle, pick
from .hermes import Context, is_terminal_chat, session_key
from .jobs import Jobs
from .profile import own_secrets

log = logging.getLogger(__name__)

#: Between two reads of any job, so that many jobs do not use up the caller's rate limit.
PAUSE_SECONDS = 0.5
IDLE_SECONDS = 30
LONGEST_RETRY_SECONDS = 300


def wake_text(handle: Handle) -> str:
    """This arrives as the user's words, so it holds nothing that the agent or the router has said."""
    event = "is waiting for an answer" if handle.state in ASKING else "has an outcome"
    return (
        f"[Automatic notice from the codex_a2a plugin] Job {handle.handle_id} {event}. "
        "Read it with codex_a2a_get. This notice approves nothing."
    )


def is_announced(handle: Handle, handles: list[Handle]) -> bool:
    """An answer that names only the context gives its task a second handle, so all of them count."""
    return any(handle.result_id in (other.woken, *other.read) for other in handles)


class Waker:
    def __init__(self, ctx: Context, jobs: Jobs) -> None:
        self._ctx = ctx
        self._jobs = jobs
        self._id = uuid.uuid4().hex
        self._presence: sqlite3.Connection | None = None
        self._attended: list[str] = []
        #: Holds if the state cannot be written after a wake.
        self._woken: set[str | None] = set()
        #: For each result whose wake has failed, when to try again and the delay that led there.
        self._retries: dict[str | None, tuple[float, float]] = {}
        self._nudged = threading.Event()
        self._stopped = threading.Event()

    def start(self) -> None:
        # Hermes keeps the active profile in a context variable, which a new thread would not have.
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(self._run,), name="codex-a2a-waker", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._nudged.set()
        if self._presence:
            self._presence.close()

    def adopt(self, handle: Handle) -> None:
        """Sends the job's wakes to the calling conversation. Call it while the handle is being edited."""
        if self._presence is None:
            for path in self._ctx.state.data_dir.glob("*.alive"):
                if not locks.is_held(path):
                    with suppress(OSError):
                        path.unlink()
            self._presence = locks.acquire(self._presence_file(self._id), 30)
        handle.owner, handle.session_key = self._id, session_key()

    @contextmanager
    def attending(self, handle_id: str) -> Iterator[None]:
        """Holds back the wake while a tool call may still return the result itself."""
        self._attended.append(handle_id)
        try:
            yield
        finally:
            self._attended.remove(handle_id)
            self._nudged.set()

    def _presence_file(self, owner: str) -> Path:
        return self._ctx.state.data_dir / f"{owner}.alive"

    def _is_mine(self, handle: Handle) -> bool:
        """A job is followed by the process that sent it, and after its end by any that can deliver."""
        if handle.owner == self._id:
            return True
        if not handle.owner or (handle.session_key and is_terminal_chat(self._ctx)):
            return False
        return not locks.is_held(self._presence_file(handle.owner))

    def _is_due(self, handle: Handle, handles: list[Handle]) -> bool:
        return handle.is_unread and handle.result_id not in self._woken and not is_announced(handle, handles)

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._nudged.clear()
            try:
                with own_secrets():
                    pause = self._round()
            except Exception as error:
                log.warning("Cannot read the Codex jobs (%s).", type(error).__name__)
                pause = IDLE_SECONDS
            self._nudged.wait(max(pause, PAUSE_SECONDS))

    def _round(self) -> float:
        """Goes through the jobs once, and returns the seconds until one may need it again."""
        handles = self._jobs.handles.all()
        wakes = settings.wakes(self._ctx)
        followed = [
            handle
            for handle in handles
            if (not handle.is_finished or (wakes and self._is_due(handle, handles))) and self._is_mine(handle)
        ]
        for handle in followed:
            try:
                if not handle.is_finished and not self._stopped.wait(PAUSE_SECONDS):
                    handle = self._jobs.record(handle, self._jobs.fetch(handle), shown=False)
                if wakes and self._is_due(handle, handles):
                    self._wake(handle)
            except (Refused, OutcomeUnknown) as error:
                log.debug("Cannot read %s: %s", handle.handle_id, error)
            except Exception as error:
                log.warning("Cannot follow %s (%s).", handle.handle_id, type(error).__name__)
        if not all(handle.is_finished for handle in followed):
            return 0
        due_times = [self._retries.get(handle.result_id, (0.0, 0.0))[0] for handle in followed]
        return min([IDLE_SECONDS, *(due_at - time.monotonic() for due_at in due_times)])

    def _wake(self, seen: Handle) -> None:
        due_at, delay = self._retries.get(seen.result_id, (0.0, PAUSE_SECONDS))
        if time.monotonic() < due_at or self._stopped.is_set():
            return
        # Under the state's lock, no other process can announce the same result meanwhile.
        with self._jobs.handles.edit_all() as handles:
            handle = pick(handles, seen.handle_id)
            if handle.handle_id in self._attended or not self._is_due(handle, handles):
                return
            if self._inject(handle):
                handle.woken = handle.result_id
                self._woken.add(handle.result_id)
                self._retries.pop(handle.result_id, None)
            else:
                delay = min(delay * 2, LONGEST_RETRY_SECONDS)
                self._retries[handle.result_id] = (time.monotonic() + delay, delay)

    def _inject(self, handle: Handle) -> bool:
        session = {"session_key": handle.session_key} if handle.session_key else {}
        try:
            return self._ctx.inject_message(wake_text(handle), **session)
        except Exception as error:
            log.warning("Cannot wake the conversation of %s (%s).", handle.handle_id, type(error).__name__)
            return False
