"""Sends requests to language models and streams their replies. It does not depend on tools, sessions or ACP."""
