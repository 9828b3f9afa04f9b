"""Short ways to have turns made and taken back, and to look at the files afterwards."""

import os
import subprocess

from .model import call, text


async def work(editor, model, *calls, prompt="Go.", answer="allow"):
    """One turn with these calls. A string is a command."""
    model.replies(*[call("shell", command=it) if isinstance(it, str) else it for it in calls], text("Done."))
    return await editor.prompt(prompt, answer)


async def say(editor, command):
    return (await editor.prompt(command)).text


def shell(folder, script):
    """Run a command as the user."""
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    options = {"cwd": folder, "env": os.environ | identity, "check": True, "capture_output": True, "text": True}
    return subprocess.run(["bash", "-ec", script], **options).stdout.strip()


def contents(folder):
    """The mode and the content of each file and symbolic link, by its name."""
    paths = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return {
        it.relative_to(folder).as_posix(): (it.lstat().st_mode, it.readlink() if it.is_symlink() else it.read_bytes())
        for it in paths
    }


def trashed(home):
    """The name and the content of each file in the trash, sorted."""
    entries = (contents(files) for files in home.path.glob("trash/*/files"))
    return sorted((name, data) for entry in entries for name, (_, data) in entry.items())
