"""Governance: the checks on every tool call, the shell analyser and the audit log."""
