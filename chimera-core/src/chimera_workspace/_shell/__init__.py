"""Running commands. Start at `driver`, which holds what `chimera.shell` calls.

`command` prepares one, from `confinement` and `environment`, and `process` runs it. `output` reads
what it printed, `hints` says what the sandbox refused, and `restore` undoes what it could not.
"""
