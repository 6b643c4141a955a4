"""Have a real, patched Hermes complete a tool call through your server.

    python tests/benchmarks/local_model/chat.py http://127.0.0.1:8080/v1 MODEL FOLDER

FOLDER is one that record.py made. Its Hermes is asked what a file says, and the file holds a random number. This
passes if Hermes sends the model our wording and a tool's result with that number, and ends without an error.
It is a one-shot chat. Hermes runs the tools that the model calls, and is not cut off from the network. Linux only.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

from endpoint import Endpoint, Problem
from measure import GREETING, web_address

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from lab.chat import environment, write_config

QUESTION = "Read the file {} with your read_file tool, and tell me the number in it."


def last_request(home):
    """The body of the last request that Hermes saved, if there is one."""
    dumps = sorted(home.glob("*/request_dump_*.json"), key=lambda path: path.stat().st_mtime_ns)
    if not dumps:
        return {"messages": []}
    return json.loads(dumps[-1].read_bytes())["request"]["body"]


def description_of_read_file(request):
    functions = [tool["function"] for tool in request["tools"]]
    return next(function["description"] for function in functions if function["name"] == "read_file")


def check_server(address, model):
    """Hermes would retry a dead server for many minutes."""
    try:
        Endpoint(address, model, key="", timeout=600, max_tokens=5).ask([{"role": "user", "content": GREETING}])
    except Problem as problem:
        sys.exit(str(problem))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address", type=web_address, help="the base URL of a server that needs no key")
    parser.add_argument("model", help="the model's name on that server")
    parser.add_argument("folder", type=Path, help="one that record.py made")
    args = parser.parse_args()
    home = args.folder.resolve() / "home"
    user = home / "lab-user"
    if not user.is_dir() or not (args.folder / "ours.json").is_file():
        sys.exit(f"{args.folder} was not made by record.py. Run that first.")
    ours = json.loads((args.folder / "ours.json").read_bytes())[0]
    check_server(args.address, args.model)

    number = str(random.randrange(10**5, 10**6))
    notes = user / "notes.txt"  # named in full, as a small model guesses the folder wrong
    notes.write_text(f"The number is {number}.\n", encoding="utf-8")
    model = {"default": args.model, "provider": "custom", "base_url": args.address, "api_key": "none"}
    model["context_length"] = 64_000  # the least that Hermes accepts
    no_title = {"title_generation": {"enabled": False}}  # that request would push the chat out of the server's cache
    write_config(home, args.model, {"model": model, "auxiliary": no_title})

    command = [home / "hermes-agent/venv/bin/hermes", "chat", "--max-turns", "3", "-q", QUESTION.format(notes)]
    env = environment(home, user) | {"HERMES_DUMP_REQUESTS": "1"}
    done = subprocess.run(command, cwd=user, env=env, stdin=subprocess.DEVNULL, check=False)

    sent = last_request(home)
    results = [message["content"] for message in sent["messages"] if message["role"] == "tool"]
    if done.returncode or number not in json.dumps(results):
        sys.exit("No tool call was completed. Hermes's output, above, shows whether the server or the model failed.")
    if description_of_read_file(sent) != description_of_read_file(ours):
        sys.exit("Hermes did not send the wording of ours.json. Run record.py again, with a new folder.")
    print(f"Completed: the model called a tool, and Hermes sent back its result, with the number {number}.")


if __name__ == "__main__":
    main()
