"""`python -m chimera`."""

from chimera._cli.main import main

main()
