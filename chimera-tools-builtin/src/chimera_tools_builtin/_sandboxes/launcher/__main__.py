"""Usage: launcher OPTIONS_AS_JSON [RIGHT=PATH]... -- COMMAND..."""

import importlib
import os
import sys

if __name__ == "__main__":
    # Run without site-packages, to start quickly, so the package is found by its place.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path.append(sys.path.pop(0))
    sys.exit(importlib.import_module("launcher.supervisor").main(sys.argv[1:]))
