"""The bundled commands, the REPL and the slash commands. It uses only public names of `chimera`."""
