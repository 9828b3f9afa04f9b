import os
import subprocess

from galley.tools.git import describe_repository


def test_a_repository_is_found_above_the_folder_or_where_git_dir_says(tmp_path):
    inside, outside = tmp_path / "repository" / "deep", tmp_path / "other"
    inside.mkdir(parents=True)
    outside.mkdir()
    subprocess.run(["git", "init", "-q", "-b", "trunk", inside.parent], check=True)
    assert "trunk" in describe_repository(inside, dict(os.environ))
    assert describe_repository(outside, dict(os.environ)) == "not a repository"
    assert "trunk" in describe_repository(outside, os.environ | {"GIT_DIR": str(inside.parent / ".git")})
