# What examples/fix-a-bug must satisfy. It has a bug, so the last requirement fails:
#
#   chimera drift examples/spec.yaml -w examples/fix-a-bug
name: statistics helpers
requirements:
  - id: median
    text: There is a median function in stats.py.
    check: defines
    target: median
    path: stats.py

  - id: no-prints
    text: The library prints nothing.
    check: absent
    target: '\bprint\('
    path: '*.py'

  - id: documented
    text: stats.py begins with a docstring.
    check: contains
    target: '\A"""'
    path: stats.py
    required: false

  - id: tests
    text: The median of an even count is the mean of the two middle values.
    check: command
    target: python3 -m unittest
    depends_on: [median]
