"""Recording and undoing changes. Start at `driver`, which holds what `chimera.snapshots` calls.

A `journal` is a list of `step`s. `recording` learns a step's edits: it compares two `tree`s, or
hears from a `witness` and from `claims`. The files' contents go to the `store`. To undo, `net`
folds the steps into one set of edits, and `apply` carries them out; `repositories`, `history` and
`refs` do that for git's own files. `isolate` makes a copy to work in, and merges it back.
"""
