import sys
from types import SimpleNamespace

from galley.agent.protocol.transports.server import run


def test_on_windows_the_server_runs_in_its_own_loop(monkeypatch):
    """That loop exists only on Windows, where `tests/windows` runs it."""
    loop = object()
    monkeypatch.setattr(run, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, f"{run.__package__}.windows_loop", SimpleNamespace(WindowsLoop=lambda: loop))
    assert run.new_loop() is loop
