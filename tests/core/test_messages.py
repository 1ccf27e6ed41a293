"""A message is ordered parts, and still has the fields that it was released with."""

import json
from dataclasses import replace

import pytest

from chimera.models import Image, Message, Reasoning, Result, Text, ToolCall

CALL = ToolCall("a", "read_file", "{}")
PARTS = (
    Reasoning("Hm.", extra={"signature": "s1"}),
    Text("First, "),
    CALL,
    Reasoning("", extra={"data": "withheld"}),
    Text("then."),
)
WRITTEN = Message.of("assistant", PARTS, author="anthropic/claude")


def test_the_fields_sum_up_the_parts():
    assert (WRITTEN.content, WRITTEN.reasoning) == ("First, then.", "Hm.")
    assert (WRITTEN.tool_calls, WRITTEN.author) == ((CALL,), "anthropic/claude")


def test_parts_keep_their_order_in_a_stored_thread():
    assert Message.from_dict(json.loads(json.dumps(WRITTEN.to_dict()))).parts == PARTS


def test_a_result_can_carry_images():
    message = Message("tool", "a chart", tool_call_id="a", images=("data:image/png;base64,AA==",))
    assert message.parts == (Result("a", "a chart"), Image("data:image/png;base64,AA=="))
    assert Message.of("tool", message.parts) == message


def test_a_plain_message_is_stored_without_parts():
    assert Message.of("user", [Text("hi")]).to_dict() == {"role": "user", "content": "hi"}


@pytest.mark.parametrize("edit", [{"content": "masked"}, {"reasoning": ""}, {"tool_calls": ()}])
def test_an_edit_leaves_nothing_of_what_it_replaced(edit):
    edited = replace(WRITTEN, **edit)
    assert Message.of("assistant", edited.parts, author=edited.author) == edited
    assert "s1" not in json.dumps(edited.to_dict())


def test_a_copy_with_no_edit_keeps_the_signatures():
    assert replace(WRITTEN, content=WRITTEN.content).parts == PARTS
