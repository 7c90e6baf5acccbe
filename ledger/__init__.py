"""The record: entries, seals, verdicts, pages and commands. Never loads torch."""
