def schedule() -> None:
    """Run recipes at set times."""
