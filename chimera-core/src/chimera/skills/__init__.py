"""The contracts for skills are in `chimera.skills.base` and `chimera.skills.llm_skill`."""
