"""Writes the chats of a made-up past into a state.db, in either of the layouts that Hermes has had."""

import contextlib
import hashlib
import json
import sqlite3
import time
import uuid

DAY = 86400
LAYOUTS = ("inline", "by hash")  # where a chat's prompt is: 0.19 has the first, and 0.22 the second
JOURNALS = ("WAL", "DELETE")
TABLES = """
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT, system_prompt TEXT, parent_session_id TEXT, started_at REAL, end_reason TEXT,
    api_call_count INTEGER, input_tokens INTEGER, cache_read_tokens INTEGER, cache_write_tokens INTEGER, title TEXT,
    ended_at REAL, model_config TEXT, tool_call_count INTEGER
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, role TEXT, content TEXT, tool_calls TEXT, tool_name TEXT,
    timestamp REAL, compacted INTEGER DEFAULT 0
);
"""
BY_HASH = """
ALTER TABLE sessions ADD COLUMN system_prompt_hash TEXT;
ALTER TABLE sessions ADD COLUMN created_source TEXT;
CREATE TABLE system_prompts (hash TEXT PRIMARY KEY, prompt TEXT);
"""
PRIVATE = "Nobody-else-may-read-this"  # every prompt, title and message has it


class History:
    def __init__(self, home, layout="by hash", journal="WAL"):
        self.path, self.layout = home / "state.db", layout
        for old in home.glob("state.db*"):
            old.unlink()
        with self.open() as database:
            database.execute(f"PRAGMA journal_mode = {journal}")
            database.executescript(TABLES + (BY_HASH if layout == "by hash" else ""))

    def open(self):
        database = sqlite3.connect(self.path, isolation_level=None, timeout=0)
        database.execute("PRAGMA synchronous = OFF")
        return contextlib.closing(database)

    def chat(self, prompt, platform="cli", *, days_ago=0, requests=1, calls=(), **columns):
        """Each request takes 1,000 input tokens. A call is a tool's name, or that and its arguments. Returns its id."""
        started = time.time() - days_ago * DAY
        row = {"id": uuid.uuid4().hex, "source": platform, "started_at": started, "title": PRIVATE}
        row.update(api_call_count=requests, input_tokens=100 * requests)
        row.update(cache_read_tokens=700 * requests, cache_write_tokens=200 * requests)
        row.update(columns)
        prompt = prompt and f"{prompt}\n\n{PRIVATE}"
        with self.open() as database:
            if prompt and self.layout == "by hash":
                row["system_prompt_hash"] = digest = hashlib.sha256(prompt.encode()).hexdigest()
                database.execute("INSERT OR IGNORE INTO system_prompts VALUES (?, ?)", (digest, prompt))
            else:
                row["system_prompt"] = prompt
            database.execute(f"INSERT INTO sessions ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            for call in calls:
                insert_messages(database, row["id"], call_messages(call), row["started_at"])
        time.sleep(0 if days_ago else 0.02)  # Windows's clock is coarse, and the next thing must come later
        return row["id"]

    def go_on(self, chat, *, days_ago=0, answers=0, calls=(), messages=()):
        """Add to a chat: plain answers, calls, and messages as `call_messages` gives them."""
        messages = [*messages, *[("assistant", None, None)] * answers]
        for call in calls:
            messages += call_messages(call)
        with self.open() as database:
            insert_messages(database, chat, messages, time.time() - days_ago * DAY)

    def execute(self, statement, *values):
        with self.open() as database:
            database.execute(statement, values)


def insert_messages(database, chat, messages, when):
    database.executemany(
        "INSERT INTO messages (session_id, content, timestamp, role, tool_calls, tool_name) VALUES (?, ?, ?, ?, ?, ?)",
        [(chat, PRIVATE, when, *message) for message in messages],
    )


def call_messages(call):
    """The role, `tool_calls` and `tool_name` of a call and its answer. The bridge's answer names the real tool."""
    name, arguments = (call, {"note": PRIVATE}) if isinstance(call, str) else call
    asked = json.dumps([{"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}])
    return [("assistant", asked, None), ("tool", None, arguments["name"] if name == "tool_call" else name)]
