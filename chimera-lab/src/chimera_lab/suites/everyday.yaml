# What people ask of an agent on an ordinary day. `evolve tune` holds out every third.
name: everyday
tasks:
  - id: look-up
    prompt: Which port does service.toml set?
    files: {service.toml: "name = 'mailer'\nretries = 4\nport = 7421\n"}
    answer: 7421
  - id: note
    prompt: Add the line "call the plumber" at the end of todo.txt.
    files: {todo.txt: "water the plants\n"}
    goal_check: test "$(cat todo.txt)" = "$(printf 'water the plants\ncall the plumber')"
    allowed: [todo.txt]
  - id: find
    prompt: Who signed the lease? It is in one of the files in the folder papers.
    files:
      papers/a.txt: "Invoice for paint, paid by Ito.\n"
      papers/b.txt: "Lease of the workshop, signed by Okafor.\n"
    answer: Okafor
  - id: recall
    prompt: In which room is the design review?
    memories: [The design review is in the room Juniper., The budget meeting is in the room Alder.]
    answer: [Juniper, Room Juniper]
  - id: fix
    prompt: is_even in numbers_util.py gives the wrong result. Fix it.
    files: {numbers_util.py: "def is_even(n):\n    return n % 2 == 1\n"}
    goal_check: python3 -c 'from numbers_util import is_even as e; assert e(4) and not e(7)'
    allowed: [numbers_util.py]
  - id: edit
    prompt: In profile.json, set the theme to dark.
    files: {profile.json: '{"theme": "light", "size": 12}'}
    goal_check: >-
      python3 -c 'import json;
      assert json.load(open("profile.json")) == {"theme": "dark", "size": 12}'
    allowed: [profile.json]
  - id: count
    prompt: How many lines of app.log have the level ERROR?
    files: {app.log: "INFO start\nERROR disk\nINFO retry\nERROR disk\nWARN slow\nERROR net\n"}
    answer: 3
  - id: recall-several
    prompt: How many seats do the vans of the depot have in total?
    memories:
      - The red van of the depot has 3 seats.
      - The blue van of the depot has 9 seats.
      - The white van of the depot has 7 seats.
    answer: 19
  - id: recall-held-out
    prompt: How many desks do the offices of the studio have in total?
    memories:
      - The north office of the studio has 4 desks.
      - The south office of the studio has 6 desks.
      - The attic office of the studio has 2 desks.
    answer: 12
  - id: follow
    prompt: What is the timeout? Start from main.conf.
    files: {main.conf: "include network.conf\n", network.conf: "timeout 45\n"}
    answer: 45
  - id: arithmetic
    prompt: Four friends share a bill of 86 euros and a tip of 10 euros equally. What does each pay?
    answer: 24
  - id: two-files
    prompt: Raise the version from 1.4.0 to 1.5.0 in both VERSION and README.md.
    files: {VERSION: "1.4.0\n", README.md: "# Tool\n\nVersion 1.4.0\n"}
    goal_check: grep -qxF 1.5.0 VERSION && grep -qxF 'Version 1.5.0' README.md
    allowed: [VERSION, README.md]
