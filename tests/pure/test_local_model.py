"""The marking and the plumbing of tests/benchmarks/local_model/measure.py, against a mock server. No model is run."""

import contextlib
import io
import json
import re
import socket
import sys
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer

from support import TESTS, ScratchCase, write

sys.path.insert(0, str(TESTS / "benchmarks/local_model"))

import measure
from endpoint import Answer
from marking import TASKS, fault_of

READ, RUN = TASKS[:2]
END = "[DONE]"


def chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def call(index=0, **function):
    return chunk(tool_calls=[{"index": index, "function": function}])


def recorded(prompt, names=("read_file", "terminal")):
    tools = [{"type": "function", "function": {"name": name, "description": "D", "parameters": {}}} for name in names]
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "hi"}]
    return {"model": "recorded", "messages": messages, "tools": tools}


class Marking(unittest.TestCase):
    def test_each_way_to_be_wrong(self):
        task = {"tool": "fetch", "arguments": {"urls": r"^\[.*example\.com", "deep": "^true$"}}
        right = {"urls": ["https://Example.com"], "deep": True, "reason": ""}
        for tool, arguments, fault in (
            ("fetch", json.dumps(right), None),
            ("", "", "no call"),
            ("search", json.dumps(right), "called search"),
            ("fetch", '{"urls": [', "the arguments are not JSON"),
            ("fetch", "[]", "the arguments are not an object"),
            ("fetch", json.dumps(right | {"reason": None}), "no reason"),
            ("fetch", json.dumps({"reason": "", "deep": True}), "no urls"),
            ("fetch", json.dumps(right | {"urls": "https://example.com"}), "wrong urls"),
            ("fetch", json.dumps(right | {"deep": False}), "wrong deep"),
        ):
            with self.subTest(fault):
                self.assertEqual(fault_of(task, tool, arguments, {"required": ["reason"]}), fault)

    def test_no_pattern_of_a_task_takes_just_anything(self):
        for task in TASKS:
            for pattern in task["arguments"].values():
                self.assertNotRegex("something else", re.compile(pattern, re.IGNORECASE))


class FirstToken(unittest.TestCase):
    def test_it_is_the_first_text_thought_or_call_and_not_the_role(self):
        for first in (chunk(content="H"), chunk(reasoning="H"), chunk(reasoning_content="H"), call(name="a")):
            answer = Answer()
            for seconds, each in enumerate([chunk(role="assistant", content=""), first, chunk(content="i")]):
                answer.add(each, seconds)
            self.assertEqual(answer.first_token_seconds, 1)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.routes.add((self.path, self.headers["Authorization"]))
        reply = self.server.reply(body)
        if isinstance(reply, int):
            self.send_error(reply)
            return
        self.send_response(200)
        self.end_headers()
        events = [each if isinstance(each, str) else json.dumps(each) for each in reply]
        self.wfile.write("".join(f": waiting\n\ndata: {event}\n\n" for event in events).encode())


class Measuring(ScratchCase):
    def setUp(self):
        super().setUp()
        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.server.requests, self.server.routes, self.server.reply = [], set(), self.reply
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.address = f"http://127.0.0.1:{self.server.server_port}/v1/"
        self.cached = 3
        write(self.scratch / "hermes.json", [recorded("The long text.")])
        write(self.scratch / "ours.json", {"request": {"body": recorded("Short.")}})

    def reply(self, body):
        """A model that reads a file from either text, but runs the right command only from the long one."""
        is_long = "long" in body["messages"][0]["content"]
        message = body["messages"][-1]["content"]
        if message == READ["ask"]:
            first = [call(name="read_file", arguments='{"path": '), call(arguments='"notes.txt"}')]
            return [*first, call(1, name="terminal", arguments="{}"), END]
        if message == RUN["ask"]:
            return [call(name="terminal", arguments=json.dumps({"command": "uname -r" if is_long else "ls"})), END]
        usage = {"prompt_tokens": 900 if is_long else 400, "prompt_tokens_details": {"cached_tokens": self.cached}}
        return [chunk(content="Hello"), {"choices": [], "usage": usage}, END]

    def measure(self, *options, code=0):
        """All that it prints, with each run of spaces as one."""
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                ended = measure.main([self.address, "mine", str(self.scratch), "--tasks=2", *options])
            except SystemExit as refusal:
                ended = refusal.code
        self.assertEqual(ended, code, printed.getvalue())
        return re.sub(" +", " ", printed.getvalue())

    def test_each_side_gets_its_own_figures(self):
        printed = self.measure()
        self.assertIn("Prompt tokens 900 400\n", printed)
        self.assertIn("Right first calls 2 of 2 1 of 2\nRight on this side only 1 0\n", printed)
        self.assertIn("ours: task 2 of 2, terminal: wrong command", printed)
        self.assertRegex(printed, r"cold chat [\d.]+ s [\d.]+ s\n")
        self.assertEqual({(body["model"], body["stream"]) for body in self.server.requests}, {("mine", True)})
        self.assertEqual(self.server.routes, {("/v1/chat/completions", None)})

    def test_the_ratio_is_of_hermess_wait_to_ours(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            measure.print_outcomes(measure.Outcome(Answer(90.0), [], 0), measure.Outcome(Answer(20.0), [], 0))
        self.assertIn("Hermes's own request is 4.5 times", printed.getvalue())

    def test_no_cold_chat_begins_as_an_earlier_one_did_and_its_tasks_begin_as_it_does(self):
        self.measure()
        self.measure()
        self.assertNotIn("tools", self.server.requests[0])  # it only loads the model
        chats = [body for body in self.server.requests if "tools" in body]
        prompts = [body["messages"][0]["content"][:12] for body in chats]
        tools = [body["tools"][0]["function"]["description"][:12] for body in chats]
        for openings in (prompts, tools):
            self.assertEqual(len(set(openings)), 4)
            self.assertEqual(openings[0::3], openings[2::3])

    def test_a_chat_that_was_warm_all_the_same_gives_no_ratio(self):
        self.assertIn("times that with ours", self.measure())
        self.cached = 300
        printed = self.measure()
        self.assertIn("were not cold", printed)
        self.assertNotIn("times that with ours", printed)

    def test_a_task_is_left_out_if_either_side_lacks_its_tool(self):
        write(self.scratch / "ours.json", [recorded("Short.", ["terminal"])])
        self.assertNotIn("read_file", self.measure())

    def test_the_key_is_sent_and_never_printed(self):
        self.environ(MY_KEY="open-sesame", BROKEN_KEY="open-sesame\nmore")
        printed = self.measure("--key-env=MY_KEY")
        self.assertEqual(self.server.routes, {("/v1/chat/completions", "Bearer open-sesame")})
        for mistake in ("open-sesame", "BROKEN_KEY"):
            printed += self.measure("--key-env", mistake, code=1)
        self.assertEqual(printed.count("give its name, not the key"), 2)
        self.assertNotIn("sesame", printed)

    def test_a_failure_on_one_task_counts_as_wrong_and_the_run_goes_on(self):
        for failure in (500, [{"error": {"message": "cannot parse the call"}}]):
            self.server.reply = lambda body, bad=failure: bad if READ["ask"] in str(body) else self.reply(body)
            printed = self.measure()
            self.assertIn("Right first calls 1 of 2 0 of 2\n", printed)
            self.assertIn("Server failures (wrong) 1 1\n", printed)

    def test_each_bad_answer_has_a_next_step(self):
        for reply, next_step in (
            (400, "its context holds"),
            (401, "--key-env"),
            (404, "ends in /v1"),
            (503, "the server's log"),
            (["<html>", END], "Check the address"),
            ([[1], END], "Check the address"),
            ([chunk(content="Hel")], "still running"),
            ([chunk(role="assistant"), END], "--max-tokens"),
        ):
            with self.subTest(next_step):
                self.server.reply = lambda _, reply=reply: reply
                self.assertIn(next_step, self.measure(code=1))

    def test_a_dead_server(self):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            self.address = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
            self.assertIn("Start the server", self.measure("--timeout=5", code=1))

    def test_bad_input_is_refused_before_anything_is_sent(self):
        ours = self.scratch / "ours.json"
        for content in ("{", [], {}, "7", [recorded("Short.", [])], [recorded(None)]):
            write(ours, content)
            self.assertRegex(self.measure(code=1), r"ours\.json.*\nWrite it with")
        write(ours, [recorded("The long text.")])
        self.assertIn("the same request", self.measure(code=1))
        ours.unlink()
        self.assertIn("record.py", self.measure(code=1))
        self.assertIn("above 0", self.measure("--tasks=0", code=2))
        self.address = self.address.removeprefix("http://")
        self.assertIn("such as http://", self.measure(code=2))
        self.assertEqual(self.server.requests, [])
