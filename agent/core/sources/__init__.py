"""Finds and parses sources: the files of skills, agents and commands. Sessions and the `sources/` methods share it."""
