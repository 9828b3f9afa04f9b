"""The tools that search files: grep and glob."""
