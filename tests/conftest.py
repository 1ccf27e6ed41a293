"""What every test shares. The fixtures are those that plugin authors get."""

from hypothesis import HealthCheck, settings

from chimera.testing import ScriptedServer

pytest_plugins = ["chimera.testing.fixtures"]

ScriptedServer.strict = True

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
