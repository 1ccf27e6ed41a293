"""How often the fact that answers a question reaches the prompt, on LoCoMo.

    python benchmarks/locomo_recall.py FOLDER [--held-out] [--words]

FOLDER holds the conversations (26.json and so on) from data/locomo10.zip of snap-research/locomo
(Maharana and others, 2024; CC BY-NC 4.0). Each conversation's observations are stored as the
facts of a new home. A question counts if an observation cites one of its evidence turns, and is a
hit if such an observation is in the context that its turn would get. The adversarial questions
(category 5), which have no answer, are left out.

Recall was developed on conversations 26, 30 and 41. `--held-out` runs the seven others.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from chimera.prompts import gather_context
from chimera.runtime import Runtime
from chimera.settings import Settings

DEVELOPMENT = ("26", "30", "41")
ADVERSARIAL = 5


def turns(cited: object) -> list[str]:
    return re.findall(r"D\d+:\d+", str(cited))


async def measure(path: Path, meaning: bool) -> list[tuple[bool, int]]:
    """Return for each question whether it was a hit, and the characters of its context."""
    conversation = json.loads(path.read_text())
    observations = [
        observation
        for key, speakers in conversation.items()
        if key.endswith("_observation")
        for own in speakers.values()
        for observation in own
    ]
    citing, results = defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        environ = {"CHIMERA_HOME": folder, "XDG_CONFIG_HOME": folder}
        environ["CHIMERA_MEMORY_MEANING"] = "on" if meaning else "off"
        async with Runtime(Settings(environ, Path(folder))) as runtime:
            for text, *cited in observations:
                await runtime.invoke("memory_add", {"text": text})
                for turn in turns(cited):
                    citing[turn].append(" ".join(text.split()))
            for item in conversation["qa"]:
                wanted = [text for turn in turns(item["evidence"]) for text in citing[turn]]
                if wanted and item["category"] != ADVERSARIAL:
                    found = await gather_context(runtime, item["question"], "turn")
                    context = "\n\n".join(part.text for part in found)
                    results.append((any(text in context for text in wanted), len(context)))
    return results


def report(name: str, results: list[tuple[bool, int]]) -> None:
    hits, sizes = sum(hit for hit, _ in results), [size for _, size in results]
    print(
        f"{name}: {hits} of {len(results)} = {hits / len(results):.1%}; "
        f"characters: mean {sum(sizes) // len(sizes):,}, most {max(sizes):,}",
        flush=True,
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--words", action="store_true", help="without the model")
    options = parser.parse_args()
    everything = []
    for path in sorted(options.folder.rglob("[0-9][0-9].json")):
        if (path.stem not in DEVELOPMENT) == options.held_out:
            results = await measure(path, not options.words)
            report(path.stem, results)
            everything += results
    report("all", everything)


if __name__ == "__main__":
    asyncio.run(main())
