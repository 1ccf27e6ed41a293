"""Learning what a command writes from its own system calls.

A seccomp filter stops each call that changes a file, until Chimera has saved what the file was.
The call then goes on, on the real files. `calls` reads a call, `listener` stops and releases it,
and `tracker` decides what is the command's work.
"""
