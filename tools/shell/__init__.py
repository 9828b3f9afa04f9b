"""The tools that run commands: shell and job."""
