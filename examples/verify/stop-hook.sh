#!/bin/sh
# A stop hook for another coding agent: it may not finish on work that fails or is suspect.
# In Claude Code, add this to .claude/settings.json:
#   {"hooks": {"Stop": [{"hooks": [{"type": "command", "timeout": 900,
#     "command": "sh /path/to/stop-hook.sh 'pytest -q'"}]}]}}
# Exit 2 sends the agent back to work, with standard error as the reason.

# The agent has been sent back once already. Doing so again could go on for ever.
if grep -Eq '"stop_hook_active" *: *true'; then
    exit 0
fi

chimera verify --base HEAD --verify "$1" >&2
case $? in
    0) exit 0 ;;
    1) exit 2 ;;
    *) exit 1 ;; # The check could not run, which is for you to mend and not for the agent.
esac
