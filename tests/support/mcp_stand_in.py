"""An MCP server of the 2025-06-18 protocol, without the library, so that it starts at once.

Run it for stdio, with a mode as its argument. `answer` also serves a test's HTTP server.
"""

import json
import os
import sys
import time
from pathlib import Path

LONG = "x" * 45
LOCAL = {"readOnlyHint": True, "openWorldHint": False}
HINTS = {
    "echo": LOCAL,
    "fetch": {"readOnlyHint": True},
    "wipe": {"destructiveHint": True, "openWorldHint": False},
}
NAMES = ["wipe", "echo", "fetch", "where", "fail", "hang", "die", "leave", "grow", "mixed", "ask"]
NAMES += [f"create_{LONG}", f"delete_{LONG}", "a.b", "a_b"]
MIXED = [
    {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
    {"type": "audio", "data": "AAAA", "mimeType": "audio/mpeg"},
    {"type": "resource", "resource": {"uri": "note://0", "blob": "aGk=", "mimeType": "text/csv"}},
    {"type": "resource", "resource": {"uri": "note://1", "text": "embedded"}},
    {"type": "resource_link", "uri": "note://2", "name": "linked"},
]


def answer(message):
    """Return the reply to a message, or None."""
    method, given = message.get("method"), message.get("params") or {}
    if "id" not in message or given.get("name") == "hang":
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        info = {"name": "stand-in", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "serverInfo": info}
        return reply | {"result": result | {"capabilities": {"tools": {"listChanged": True}}}}
    if method == "tools/list":
        start = int(given.get("cursor", 0))
        tools = [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": HINTS.get(name, {})}
            for name in NAMES[start : start + 5]
        ]
        more = {"nextCursor": str(start + 5)} if start + 5 < len(NAMES) else {}
        return reply | {"result": {"tools": tools, **more}}
    if method == "tools/call":
        return reply | {"result": called(given["name"], given.get("arguments") or {})}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


def called(name, arguments):
    if name == "die":
        sys.exit("out of cheese")
    if name == "grow":
        NAMES.append("grown")
        say({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
    if name == "ask":
        form = {"message": "Which order?", "requestedSchema": arguments["schema"]}
        say({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form})
        return {"content": [], "structuredContent": json.loads(input())["result"]}
    where = {"pid": os.getpid(), "cwd": os.getcwd(), "argv": sys.argv[1:], "env": {**os.environ}}
    text = {"echo": arguments.get("text"), "where": json.dumps(where)}.get(name, f"ran {name}")
    if name == "mixed":
        return {"content": MIXED, "structuredContent": {"sku": "B-7"}}
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


def say(message):
    print(json.dumps(message), flush=True)


def main(mode="", *others):
    with open("started", "a") as record:
        print(os.getpid(), file=record)
    print("a banner that is not JSON", flush=True)
    if mode == "broken":
        sys.exit("no such database")
    while mode == "wait" and len(Path("started").read_text().split()) < 2:
        time.sleep(0.02)
    for line in sys.stdin:
        message = json.loads(line)
        if mode != "silent" and (reply := answer(message)):
            say(reply)
        if (message.get("params") or {}).get("name") == "leave":
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
