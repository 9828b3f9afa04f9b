def transcribe() -> None:
    """Print the words of a recording."""
