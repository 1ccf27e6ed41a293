"""The program that confines a command and runs it. It imports only the standard library."""
