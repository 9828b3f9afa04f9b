"""Reads a bash command line, so that rules can be matched against what it would really run."""
