"""The plain types and helpers that every other layer of the agent uses."""
