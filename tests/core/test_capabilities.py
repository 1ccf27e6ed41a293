"""Each signature fits the plugin that offers it."""

import pytest

from chimera import capabilities
from chimera.contracts import Capability, Outcome
from chimera.errors import UsageError

SIGNATURES = [v for v in vars(capabilities).values() if isinstance(v, capabilities.Signature)]


async def test_the_typed_arguments_are_ones_that_the_plugin_takes(make_runtime):
    runtime = make_runtime()
    assert capabilities.SOLVE in SIGNATURES
    for signature in SIGNATURES:
        schema = runtime.one(Capability, signature.name).parameters
        assert set(signature.arguments.__annotations__) <= set(schema["properties"]), signature
        assert signature.arguments.__required_keys__ == set(schema.get("required", ())), signature


async def test_a_typed_call_gives_what_the_untyped_one_does(make_runtime):
    runtime = make_runtime()
    spec = "name: s\nrequirements:\n  - {id: a, check: defines, target: total}\n"
    (runtime.workspace / "spec.yaml").write_text(spec)
    typed = await capabilities.DRIFT.invoke(runtime, {"spec": "spec.yaml"})
    assert isinstance(typed, Outcome)
    assert vars(typed) == vars(await runtime.invoke("drift", {"spec": "spec.yaml"}))
    assert set(typed.data) >= capabilities.DriftData.__required_keys__
    assert set(typed.data["requirements"][0]) >= capabilities.Requirement.__required_keys__
    with pytest.raises(UsageError, match="unknown argument spek"):
        await capabilities.DRIFT.invoke(runtime, {"spek": "spec.yaml"})
