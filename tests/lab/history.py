"""Part of the lab (see hermes_lab.py): makes a long history out of a few real chats, by copying their rows.

Hermes wrote every row that is copied, so the history has the shape that its release gives it.
"""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

DAY = 86_400


def insert_copies(database: sqlite3.Connection, table: str, rows: str, **changed: str) -> None:
    """Copy what `SELECT ... FROM rows` finds, in which `old` is the row to copy. `changed` has SQL for some columns."""
    columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = [changed.get(column, f"old.{column}") for column in columns]
    database.execute(f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(values)} FROM {rows}")


@contextlib.contextmanager
def without_triggers(database: sqlite3.Connection) -> Iterator[None]:
    """They fill Hermes's full-text index, which would take most of the time. So a search does not find the copies."""
    triggers = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:
        database.execute(f"DROP TRIGGER {name}")
    yield
    for _, definition in triggers:
        database.execute(definition)


def multiply(path: Path, copies: int, days: float) -> None:
    """Add so many copies of each chat in a state.db, spread evenly over the days before it.

    Each copy gets a prompt of its own, as if its date or folder differed: the worst case for a reader.
    """
    with contextlib.closing(sqlite3.connect(path)) as database, database, without_triggers(database):
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TEMP TABLE copies (suffix TEXT, age REAL)")
        oldest_first = [(f"_{number}", days * DAY * number / copies) for number in range(copies, 0, -1)]
        database.executemany("INSERT INTO copies VALUES (?, ?)", oldest_first)
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}

        if "system_prompts" in tables:
            prompts = "(SELECT * FROM system_prompts WHERE hash IN (SELECT system_prompt_hash FROM sessions))"
            insert_copies(database, "system_prompts", f"copies CROSS JOIN {prompts} AS old", hash="hash || suffix")
        insert_copies(
            database,
            "sessions",
            "copies CROSS JOIN sessions AS old",
            title="NULL",  # titles are unique
            **{name: f"{name} || suffix" for name in ("id", "parent_session_id", "system_prompt_hash")},
            **{name: f"{name} - age" for name in ("started_at", "ended_at", "last_activity_at")},
        )
        insert_copies(
            database,
            "messages",
            "copies CROSS JOIN messages AS old",
            id="NULL",
            session_id="session_id || suffix",
            timestamp="timestamp - age",
        )
