"""File locks. SQLite's are the only ones in the standard library that work alike on every system."""

from __future__ import annotations

import sqlite3
from pathlib import Path


def acquire(path: Path, timeout: float) -> sqlite3.Connection:
    """Holds the lock until the connection is closed or the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = MEMORY")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        acquire(path, 0).close()
    except sqlite3.OperationalError:
        return True
    return False
