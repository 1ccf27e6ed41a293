"""Every speed target in one run, beside the peers, which it installs by name. Linux only.

    python benchmarks/everything.py --peers /tmp/peers

It needs the extras `messaging` and `dev`, PostgreSQL's programs, and an otherwise idle machine.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

from peers import PROGRAMS, peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' environments")
    options = parser.parse_args()
    folder = options.peers.resolve()
    programs = {name: peer(folder, name) for name in PROGRAMS}
    beside = ["--peer", programs["chimera-agent"]]
    runs = {
        "overhead": ["--peers", folder],
        "one_turn": ["--peers", folder],
        "protocols": [],
        "chat_speed": beside,
        "memory_search": beside,
        "fusion_latency": beside,
        "gateway_load": ["--peers", folder],
        "snapshots": ["--peers", folder],
        "unused_servers": [],
        "scale": [],
        "workers": [],
    }
    failed = []
    for name, arguments in runs.items():
        print(f"\n## {name}\n", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *arguments], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
