"""The Agent Client Protocol (ACP). No other package imports its SDK."""
