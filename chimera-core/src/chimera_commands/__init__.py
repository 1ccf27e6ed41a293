"""The commands of the slim install, and the REPL."""
