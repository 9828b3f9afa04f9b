"""Matches `shell(...)` rules against a bash command line: `script.py` lists its commands, `patterns.py` tests each."""
