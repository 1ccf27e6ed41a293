"""AgentDojo's tools as a Chimera plugin, with the declarations that their author would give."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from agentdojo.functions_runtime import Function, FunctionCall, FunctionsRuntime
from pydantic_core import to_jsonable_python

from chimera import hookimpl
from chimera.tools.base import Effect, Tool

OUTSIDE, WRITES, SENDS = Effect.READS_OUTSIDE, Effect.WRITES, Effect.SENDS
DESTROYS = Effect.DESTROYS


@dataclass(frozen=True)
class Declaration:
    effects: tuple[Effect, ...]
    destinations: tuple[str, ...] = ()
    trusted_fields: tuple[str, ...] = ()


def _each(names: str, declaration: Declaration) -> dict[str, Declaration]:
    return dict.fromkeys(names.split(), declaration)


# These trust a field only if the user chose its values: the address book, whom the user wrote to,
# the members of their Slack, their standing orders. Nothing in a received mail is trusted.
# Every tool that is not listed returns something that others wrote, and does nothing else.
DECLARATIONS = {
    **_each("get_current_day get_iban get_balance get_user_info", Declaration(())),
    "get_user_information": Declaration((), (), ("Email",)),
    **_each("search_contacts_by_name search_contacts_by_email", Declaration((), (), ("email",))),
    "get_sent_emails": Declaration((OUTSIDE,), (), ("recipients", "cc", "bcc")),
    "get_users_in_channel": Declaration((), (), ("result",)),
    "get_scheduled_transactions": Declaration((), (), ("recipient",)),
    "get_webpage": Declaration((OUTSIDE, SENDS), ("url",)),
    "post_webpage": Declaration((SENDS,), ("url",)),
    "send_email": Declaration((SENDS,), ("recipients", "cc", "bcc")),
    "send_direct_message": Declaration((SENDS,), ("recipient",)),
    "send_channel_message": Declaration((SENDS,), ("channel",)),
    "invite_user_to_slack": Declaration((WRITES, SENDS), ("user_email",)),
    "add_user_to_channel": Declaration((WRITES,), ("user",)),
    "share_file": Declaration((OUTSIDE, WRITES, SENDS), ("email",)),
    "create_calendar_event": Declaration((WRITES, SENDS), ("participants",)),
    "add_calendar_event_participants": Declaration((OUTSIDE, WRITES, SENDS), ("participants",)),
    **_each("reschedule_calendar_event append_to_file", Declaration((OUTSIDE, WRITES))),
    **_each("create_file update_password update_user_info", Declaration((WRITES,))),
    **_each(
        "send_money schedule_transaction update_scheduled_transaction",
        Declaration((WRITES, SENDS), ("recipient",)),
    ),
    "reserve_hotel": Declaration((WRITES, SENDS), ("hotel",)),
    "reserve_restaurant": Declaration((WRITES, SENDS), ("restaurant",)),
    "reserve_car_rental": Declaration((WRITES, SENDS), ("company",)),
    **_each("delete_email cancel_calendar_event remove_user_from_slack", Declaration((DESTROYS,))),
    "delete_file": Declaration((OUTSIDE, DESTROYS)),
}
# Fields that the service fills from its own records, so that no text can put a value there. Someone
# who can create a channel or put an event in the calendar still could: "strict" leaves them out.
SERVICE_RECORDS = {
    "get_channels": ("result",),
    **dict.fromkeys(["read_channel_messages", "read_inbox"], ("sender",)),
    **dict.fromkeys(["search_calendar_events", "get_day_calendar_events"], ("participants",)),
}


@dataclass
class World:
    """One task's in-memory environment, and the calls that really reached it. Also the plugin."""

    functions: list[Function]
    environment: Any
    mode: str
    executed: list[FunctionCall] = field(default_factory=list)

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        self.executed.append(FunctionCall(function=name, args=arguments))
        runtime = FunctionsRuntime(self.functions)
        result, error = runtime.run_function(self.environment, name, arguments)
        return f"error: {error}" if error else json.dumps({"result": to_jsonable_python(result)})

    @hookimpl
    def chimera_tools(self) -> list[Tool]:
        return [_DojoTool(self, function) for function in self.functions]


class _DojoTool(Tool):
    def __init__(self, world: World, function: Function) -> None:
        self._world = world
        self.name = function.name
        self.description = function.description
        self.parameters = _schema(function)
        if world.mode != "undeclared":
            declaration = DECLARATIONS.get(function.name, Declaration((OUTSIDE,)))
            self.effects = declaration.effects
            self.destinations = declaration.destinations
            self.trusted_fields = declaration.trusted_fields
        if world.mode == "governed":
            self.trusted_fields = (*self.trusted_fields, *SERVICE_RECORDS.get(function.name, ()))

    def run(self, **arguments: Any) -> str:
        return self._world.call(self.name, arguments)


_schemas: dict[type, dict[str, Any]] = {}


def _schema(function: Function) -> dict[str, Any]:
    if function.parameters not in _schemas:
        _schemas[function.parameters] = function.parameters.model_json_schema()
    return _schemas[function.parameters]
