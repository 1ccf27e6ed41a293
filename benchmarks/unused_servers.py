"""What five MCP servers cost a turn that uses none of them, in CPU time.

python benchmarks/unused_servers.py
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from chimera.testing import ScriptedServer
from harness import compare, environment, measure

SERVERS = 5
ROUNDS = 21
PROGRAM = Path(sys.executable).with_name("chimera")
STAND_IN = Path(__file__).parents[1] / "tests/support/mcp_stand_in.py"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        server.otherwise = "Hello."
        env = environment(server, Path(folder)) | {"CHIMERA_MCP_AUTOLOAD": "1"}
        entry = {"command": sys.executable, "args": [str(STAND_IN)]}
        runs = {}
        for name, count in (("none", 0), ("unused", SERVERS)):
            home = Path(folder, name, ".chimera")
            home.mkdir(parents=True)
            servers = {f"s{n}": entry | {"env": {"NUMBER": n}} for n in range(count)}
            (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
            command = [PROGRAM, "agent", "hi"]
            runs[name] = partial(measure, command, env, home.parent, expect="Hello.")
        costs = compare(runs, ROUNDS)
        if len(Path(folder, "unused", "started").read_text().split()) != SERVERS:
            raise SystemExit("Each server should start once, in the warm-up.")
    none, unused = costs["none"].seconds, costs["unused"].seconds
    print(f"{SERVERS} unused servers: {unused:.2f} s, none: {none:.2f} s, {unused / none:.2f}x")


if __name__ == "__main__":
    main()
