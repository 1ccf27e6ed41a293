"""Every first-party command and named capability, so that all installs know the same names."""

from __future__ import annotations

from chimera.errors import MissingError

CORE = "chimera-core"

COMMANDS: dict[str, dict[str, str]] = {
    CORE: {
        "run": "Ask a model one question.",
        "deliver": "Write a complete document.",
        "agent": "Work on a task with tools.",
        "chat": "Hold a conversation that is saved as a thread.",
        "assist": "Chat with the cascade, profile and memory on.",
        "sessions": "List or delete threads.",
        "guard": "Judge an action without running it.",
        "audit": "Read the log of what governance decided.",
        "allowed": "List or withdraw the approvals kept for a project.",
        "trust": "Accept a project's MCP servers, hooks, .env and home.",
        "skills": "List, show and run skills.",
        "plugins": "Install, list and start plugins.",
        "backup": "Move everything stored to another machine.",
        "models": "Show which models are in use.",
        "features": "Show the plugins and optional capabilities.",
        "doctor": "Check the set-up and say how to mend it.",
        "upgrade": "Upgrade Chimera, and keep its plugins.",
        "version": "Show the version.",
    },
    "chimera-solve": {
        "solve": "Change code, and keep the change only if a check passes.",
        "verify": "Judge the working tree against a commit, with no model.",
        "review": "Review a diff, and give findings with file and line.",
        "drift": "Check a workspace against a spec.",
        "crew": "Put a team of role agents on a task.",
        "lifecycle": "Plan, build, test and review a task.",
        "meta": "Design a specialised agent.",
    },
    "chimera-fusion": {
        "fuse": "Fuse the answers of several models.",
        "decide": "Answer typed questions with probabilities.",
        "decisions": "Choose and calibrate the decision backend.",
    },
    "chimera-tui": {"tui": "Chat in a full-screen terminal interface."},
    "chimera-acp": {"acp": "Work in an editor, through the Agent Client Protocol."},
    "chimera-memory": {
        "memory": "Add, search and prune remembered facts.",
        "profile": "Keep standing facts about you.",
        "migrate": "Import from Hermes or OpenClaw.",
    },
    "chimera-automation": {
        "workflow": "Run a YAML workflow that survives crashes.",
        "cron": "Schedule jobs.",
        "kanban": "Keep a board of cards, and run them.",
        "project": "Drive a workspace until a spec holds.",
        "worker": "Run scheduled and queued jobs.",
        "approvals": "Answer the questions of parked jobs.",
    },
    "chimera-server": {
        "serve": "Serve the agent over HTTP, chat platforms and MCP.",
        "service": "Keep the gateway and its worker running.",
        "app": "Open the desktop app in a browser.",
    },
    "chimera-tools-builtin": {
        "mcp": "Add, import, list, test and log in to MCP servers.",
        "revert": "Revert changes that were kept because their author is unknown.",
        "spotify": "Log in to Spotify, for playback.",
    },
    "chimera-lab": {
        "bench": "Measure the pass rate over a run of tasks.",
        "fusion-bench": "Compare one model with full and selective fusion.",
        "skillcard-bench": "Measure what reasoning cards are worth.",
        "schema-bench": "Measure the tokens that compact schemas save.",
        "sandbox-bench": "Measure success and side effects on stateful tasks.",
        "evolve": "Export training data, and tune the agent.",
    },
    "chimera-pet": {"pet": "Look after a pet."},
}

_CONTRIBUTIONS = {
    "chimera-fusion": {
        "routers": "fusion fusion-full auto cascade",
        "capabilities": "fuse decide answer_from_documents",
        "decision_backends": "local_logprob hosted_verbalized openrouter_decisions",
    },
    "chimera-solve": {
        "capabilities": "solve review drift crew lifecycle meta saved_agent",
        "verifiers": "command",
    },
    "chimera-automation": {
        "capabilities": "cron_add cron_list worker webhook_hooks webhook_deliver kanban_board "
        "kanban_add kanban_move approvals_list approvals_answer"
    },
    "chimera-memory": {
        "capabilities": "memory_add memory_search memory_forget memory_suggest memory_consolidate "
        "memory_forget_thread recurring_tasks skill_cards"
    },
    "chimera-tools-builtin": {"tools": "run_shell", "capabilities": "openapi_tools mcp_mount"},
    "chimera-server": {"tools": "send_message", "capabilities": "chat_standing"},
    "chimera-otel": {"observers": "otel"},
    "chimera-provider-local": {"providers": "local"},
    **{
        f"chimera-transport-{name}": {"transports": name}
        for name in ("discord", "signal", "slack", "telegram", "whatsapp")
    },
}

DISTRIBUTIONS = list({**COMMANDS, **_CONTRIBUTIONS})


def distribution_of(hook: str, name: str) -> str | None:
    """Name the first-party distribution that gives `name` on a hook."""
    found = (d for d, hooks in _CONTRIBUTIONS.items() if name in hooks.get(hook, "").split())
    return next(found, None)


def how_to_install(distribution: str) -> str:
    # pip goes by path: a bare name could reach a stranger's package on the public index.
    return (
        f"Run `chimera plugins install {distribution}`, "
        f"or in Chimera's checkout: pip install ./{distribution}"
    )


def absent(what: str, distribution: str) -> MissingError:
    return MissingError(
        f"{what} needs {distribution}, which is not installed. {how_to_install(distribution)}"
    )
