"""The workspace, through which tools read and write files and run commands."""
