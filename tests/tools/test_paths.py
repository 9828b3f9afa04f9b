import pytest

from galley.tools.base import ToolError
from galley.tools.paths import display_path, resolve


def test_a_path_is_relative_absolute_or_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert resolve(tmp_path, "a/../b") == tmp_path / "b"
    assert resolve(tmp_path / "a", str(tmp_path / "b")) == tmp_path / "b"
    assert resolve(tmp_path, "~/b") == tmp_path / "home" / "b"
    assert resolve(tmp_path, "~$report.txt") == tmp_path / "~$report.txt"


def test_links_are_followed_even_to_what_does_not_exist(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "far" / "away")
    assert resolve(tmp_path, "link/../a") == tmp_path / "far" / "a"


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "a" * 5000, "loop", "loop/../link", "missing/../loop/../link"])
def test_a_path_that_leads_nowhere_is_refused(tmp_path, text):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "link").symlink_to("elsewhere")
    with pytest.raises(ToolError, match="path"):
        resolve(tmp_path, text)


def test_a_path_is_displayed_short_and_on_one_line(tmp_path):
    (tmp_path / "link").symlink_to("project")
    assert display_path(tmp_path / "link", tmp_path / "project" / "你 好.py") == "你 好.py"
    assert display_path(tmp_path / "project", tmp_path / "a") == (tmp_path / "a").as_posix()
    assert display_path(tmp_path, tmp_path / "a\nb\udce9") == "a\\nb\\udce9"
    assert display_path(tmp_path, tmp_path / "~") == "./~"
