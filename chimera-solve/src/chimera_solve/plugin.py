"""The entry module: what chimera-solve gives the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import Capability, Verifier
    from chimera.threads import SlashCommand


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_solve._capabilities import ALL
    from chimera_solve._solve import Solve

    return [Solve(), *(capability() for capability in ALL)]


@hookimpl
def chimera_verifiers() -> list[Verifier]:
    from chimera_solve._verifier import CommandVerifier

    return [CommandVerifier()]


@hookimpl
def chimera_slash_commands() -> list[SlashCommand]:
    from chimera_solve._review.slash import ReviewCommand

    return [ReviewCommand()]


@hookimpl
def chimera_settings() -> list[object]:
    from chimera_solve._options import SETTINGS

    return list(SETTINGS)
