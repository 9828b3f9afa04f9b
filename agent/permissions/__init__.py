"""Decides whether a tool call is allowed, is denied, or needs the user's approval. Start at `policy.py`."""
