"""The routers `fusion` and `fusion-full`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from chimera.contracts import Router
from chimera.models import Completion, Request
from chimera.runtime import Runtime
from chimera_fusion._routing import roles
from chimera_fusion._routing.round import Round


class Fusion(Router):
    name = "fusion"
    full = False

    async def complete(self, runtime: Runtime, request: Request, *, stream: bool) -> Completion:
        cast = await roles.require(runtime, request.model)
        lead = request.model or roles.configured_model(runtime) or cast.panel[0]
        return await Round(runtime, replace(request, model=lead), cast, full=self.full).run(stream)

    def roles(self, runtime: Runtime) -> Mapping[str, Sequence[str]]:
        cast = roles.cast(runtime)
        if not cast.panel:
            return {"panel": [], "judge": [], "synthesizer": []}
        return {"panel": list(cast.panel), "judge": [cast.judge], "synthesizer": [cast.synthesizer]}


class FullFusion(Fusion):
    name = "fusion-full"
    full = True
