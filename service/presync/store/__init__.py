"""The history of verdicts, and each app's latest decision."""
