"""Real bash among stub programs that only report that they ran, and what shell rules say of a line."""

import os
import subprocess
from pathlib import Path

from galley.agent.permissions.shell.patterns import CommandPattern
from galley.agent.permissions.shell.script import parse
from support.outside import program

# No token can join others to name a path outside the folder, or to make an endless loop.
TOKENS = [
    *["ok", "ok ", "ok a ", "bad", "bad ", " bad x", "f", "sub/f", "cd sub", "cd link", "cd ..", "cd none", "X=1", "é"],
    *[" ", " ", " ", "\t", "\n", "\r", "\v", "\f", "\xa0", "\\\n", "\\ ", "\\", "'", '"', "`", "#", " #", "!", "! "],
    *[";", "&", "&&", " && ", "||", "|", "|&", "(", ")", "{", "}", "{ ", "; }", "[", "]", "[ ", " ]", "[[ ", " ]]"],
    *["$", "$X", "${X}", "${X:-", "$(", "$((", "$[", "$'", '$"', "<(", ">(", "*", "?", ",", "=", "==", "-", "0", "2"],
    *[
        ">",
        ">f",
        ">>",
        "<",
        "<>",
        ">|",
        "&>",
        ">&",
        "2>&1",
        ">&-",
        ">/dev/null ",
        "<<<",
        "<<E",
        "<<'E'",
        "<<-E",
        "\nE\n",
    ],
    *[
        "E",
        "''",
        '""',
        "eval ",
        "time ",
        "command ",
        "exec ",
        "sh -c ",
        "env ",
        "if ",
        "; then ",
        "; fi",
        "~",
        "@",
        "+",
    ],
]


class Bash:
    def __init__(self, folder, **variables):
        self.bash, self.variables = program("bash"), variables
        self.stubs, self.root = folder / "stubs", folder.resolve() / "root"
        self.cwd = self.root.joinpath(*"abcdefgh")
        self.stubs.mkdir()
        for name in ("ok", "bad"):
            (self.stubs / name).write_text(f'#!{self.bash}\necho {name} >&$LOG\n[ "$1" != fail ]\n')
            (self.stubs / name).chmod(0o755)
        for name in ("sh", "env", "cat", "find"):
            (self.stubs / name).symlink_to(program(name))
        (self.cwd / "sub/deep").mkdir(parents=True)
        (self.cwd / "link").symlink_to("sub/deep")
        (self.cwd / "in").touch()
        self.files = self._files()

    def _files(self):
        return {Path(folder, name) for folder, _, names in os.walk(self.root) for name in names}

    def run(self, line):
        """The programs that ran, and the files that were made."""
        reader, writer = os.pipe()
        environment = {"PATH": str(self.stubs), "HOME": str(self.cwd), "LOG": str(writer), "LC_ALL": "C.UTF-8"}
        environment["BASH_FUNC_command_not_found_handle%%"] = "() { echo other >&$LOG; return 127; }"
        environment |= self.variables
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen([self.bash, "-c", "--", line], cwd=self.cwd, env=environment, pass_fds=[writer], **quiet):
            os.close(writer)
            with os.fdopen(reader) as log:
                ran = set(log.read().split())  # ends when background commands do
        made = self._files() - self.files
        for path in made:
            path.unlink()
        return ran, made


def allows(pattern, line, cwd=Path("/project")):
    script = parse(line, cwd)
    return script.understood and all(map(CommandPattern(pattern).surely_matches, script.commands))


def denies(pattern, line):
    answers = set(map(CommandPattern(pattern).may_match, parse(line, Path("/project")).commands))
    return next((answer for answer in ("yes", "maybe") if answer in answers), "no")
