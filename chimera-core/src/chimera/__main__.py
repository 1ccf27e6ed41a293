"""The `chimera` program, and `python -m chimera`."""

import gc


def main() -> None:
    gc.disable()  # Importing makes many objects and no garbage.
    from chimera._cli import main as program

    gc.freeze()
    gc.enable()
    program.main()


if __name__ == "__main__":
    main()
