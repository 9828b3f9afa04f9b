from contextlib import contextmanager


def put(path, content="precious"):
    """Write a file, and make its folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@contextmanager
def room_for(size):
    """Within the context, this process can write no file past this size, as if the disk were full."""
    import resource  # Windows has none.

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def script(path, body):
    """Write a shell script that can be run."""
    put(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path
