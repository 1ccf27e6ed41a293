"""The arguments and results of the capabilities through which plugins reach each other.

The plugin that offers one builds its `data` from the type here, and a caller goes through the
`Signature`. A type checker then sees a renamed key on both sides. At run time both are plain
dictionaries, as with `Runtime.invoke`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, NotRequired, Required, TypedDict, TypeVar

from chimera.contracts import Outcome

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_Arguments = TypeVar("_Arguments", bound=Mapping[str, Any])
_Data = TypeVar("_Data", bound=Mapping[str, Any])


@dataclass(frozen=True)
class Result(Outcome, Generic[_Data]):
    """An outcome whose `data` has a known type."""

    data: _Data = field(kw_only=True)


@dataclass(frozen=True)
class Signature(Generic[_Arguments, _Data]):
    """A capability's name, with the `TypedDict` of its arguments and that of its `data`."""

    name: str
    arguments: type[_Arguments]
    data: type[_Data]

    async def invoke(self, runtime: "Runtime", arguments: _Arguments) -> Result[_Data]:
        outcome = await runtime.invoke(self.name, arguments)
        data: Any = outcome.data
        return Result(outcome.ok, outcome.output, reason=outcome.reason, data=data)


class SolveArguments(TypedDict, total=False):
    task: Required[str]
    verify: str
    model: str
    max_attempts: int
    max_steps: int
    max_usd: float | None
    plan: bool | None
    manager: bool | None
    strict: bool
    isolate: bool
    fuse: bool
    remember: bool
    evolve_skills: bool
    collect: bool


SolveStatus = Literal[
    "verified", "unverified", "disputed", "suspect", "unfinished", "blocked", "failed"
]


class Changes(TypedDict):
    """What any capability that changes files puts in its `data`, so that `/undo` covers it."""

    journal: str | None
    """The id by which `Snapshots.open` finds what was left in the workspace."""


class SolveData(Changes):
    status: SolveStatus
    evidence: Mapping[str, Any]
    """What the status rests on. Its "lines" say so for people."""
    verify: str
    """The check, which `auto` may have found."""
    summary: str
    answer: str
    verified: bool
    """The check passed, and the change was kept."""
    already_passed: bool
    attempts: int
    model: str
    changed: Sequence[str]
    changed_checks: Sequence[str]
    diff: str
    check_output: str
    discarded: Sequence[str]
    recover: str | None
    """The id by which `solve --recover` brings back the last attempt."""


class DriftArguments(TypedDict, total=False):
    spec: Required[str]
    only: Sequence[str]
    check: bool


class Requirement(TypedDict):
    id: str
    text: str
    check: str
    target: str
    path: str
    required: bool
    risk: str
    depends_on: Sequence[str]
    met: bool | None
    detail: str


class DriftData(TypedDict):
    name: str
    requirements: Sequence[Requirement]


class Named(TypedDict):
    name: str


class SavedAgent(Named):
    role: str
    tools: Sequence[str]


class MemorySearchArguments(TypedDict, total=False):
    query: str
    limit: int


class Fact(TypedDict):
    id: int
    text: str
    kind: str
    trusted: bool


class MemorySearchData(TypedDict):
    facts: Sequence[Fact]


class MemorySuggestArguments(TypedDict):
    text: str


class MemorySuggestData(TypedDict):
    facts: Sequence[str]


class RecurringTasksArguments(TypedDict, total=False):
    min: int


class RecurringTask(TypedDict):
    task: str
    count: int
    verify: str | None
    times: Sequence[str]
    project: str


class RecurringTasksData(TypedDict):
    tasks: Sequence[RecurringTask]


class SkillCardsArguments(TypedDict, total=False):
    task: Required[str]
    cards: Sequence[Mapping[str, Any]]
    k: int


class SkillCardsData(TypedDict):
    cards: Sequence[Mapping[str, Any]]
    available: int


class CronAddArguments(Named):
    schedule: str
    action: str
    timezone: NotRequired[str]
    enabled: NotRequired[bool]
    dry_run: NotRequired[bool]


class CronAddData(TypedDict):
    action: Literal["ADD", "NOOP"]
    id: str


class HookArguments(TypedDict):
    hook: str


class HookData(TypedDict):
    jobs: Sequence[str]
    secret: str | None


class DeliveryArguments(HookArguments):
    body: str
    delivery: NotRequired[str]
    content_type: NotRequired[str]


class DeliveryData(TypedDict):
    jobs: Sequence[str]
    duplicate: bool


class ChatArguments(TypedDict, total=False):
    chat: str
    """As PLATFORM:ID. Without it, the direct chat in which the owner wrote last."""


class ChatData(TypedDict):
    chat: str
    """Empty if the owner has none."""
    standing: Literal["me", "admitted", "stranger"]


class OpenApiToolsArguments(TypedDict):
    spec: str


class DescribedTool(Named):
    description: str
    parameters: Mapping[str, Any]


class OpenApiToolsData(TypedDict):
    tools: Sequence[DescribedTool]
    skipped: Sequence[str]


class McpMountArguments(TypedDict):
    servers: Mapping[str, Mapping[str, Any]]
    """Entries as in `mcp.json`, by name, for `runtime.thread`; with no thread, for every one."""


class McpMountData(TypedDict):
    mounted: Sequence[str]
    problems: Sequence[str]


class ProcessesArguments(TypedDict, total=False):
    stop: int


class BackgroundProcess(TypedDict):
    id: int
    command: str
    running: bool
    exit_code: int | None
    ports: Sequence[int]
    state: str
    output: str


class ProcessesData(TypedDict):
    processes: Sequence[BackgroundProcess]


PROCESSES = Signature("processes", ProcessesArguments, ProcessesData)
CHAT_STANDING = Signature("chat_standing", ChatArguments, ChatData)
SOLVE = Signature("solve", SolveArguments, SolveData)
DRIFT = Signature("drift", DriftArguments, DriftData)
SAVED_AGENT = Signature("saved_agent", Named, SavedAgent)
MEMORY_SEARCH = Signature("memory_search", MemorySearchArguments, MemorySearchData)
MEMORY_SUGGEST = Signature("memory_suggest", MemorySuggestArguments, MemorySuggestData)
RECURRING_TASKS = Signature("recurring_tasks", RecurringTasksArguments, RecurringTasksData)
SKILL_CARDS = Signature("skill_cards", SkillCardsArguments, SkillCardsData)
CRON_ADD = Signature("cron_add", CronAddArguments, CronAddData)
WEBHOOK_HOOKS = Signature("webhook_hooks", HookArguments, HookData)
WEBHOOK_DELIVER = Signature("webhook_deliver", DeliveryArguments, DeliveryData)
MCP_MOUNT = Signature("mcp_mount", McpMountArguments, McpMountData)
OPENAPI_TOOLS = Signature("openapi_tools", OpenApiToolsArguments, OpenApiToolsData)
