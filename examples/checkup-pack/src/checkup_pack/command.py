"""`chimera checkup`."""

from chimera import Runtime, cli
from chimera.contracts import Outcome


def checkup() -> None:
    """Show what `doctor` shows, and every plugin's vitals."""

    async def main(runtime: Runtime) -> Outcome:
        doctor = await runtime.invoke("doctor", {})
        lines = [doctor.output, *runtime.call_hook("vitals")]
        return Outcome(doctor.ok, "\n".join(lines), reason=doctor.reason)

    cli.execute(main)
