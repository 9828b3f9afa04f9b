"""The tool that gets a web page: fetch."""
