"""What shell rules see in a command line, with real bash as the judge."""

import os
import subprocess
from pathlib import Path
from random import Random

import pytest

from galley.agent.permissions.shell.patterns import CommandPattern, exact_pattern
from galley.agent.permissions.shell.script import MAX_DEPTH, MAX_LENGTH, MAX_OPERATORS, parse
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
WORDS = ["a", "'a; bad'", '"a | bad"', "a\\;bad", "*", "é", "'$(bad)'", '"\\$(bad)"', "a#b", "-k", "2", "{}", "$(bad)"]
REDIRECTS = [">f", "> sub/g", ">>'h i'", "2>&1", "&>f", "<in", "2>/dev/null ", "<<<a", ">../f"]
PROGRAMS = ["ok", "ok", "ok", "ok", "'ok'", "o\\k", "ok fail", "bad"]
SHAPES = [
    *["@ && @", "@ && @", "@ || @", "@ ; @", "@ | @", "@ & @", "@ \n @", "( @ )", "( @ ) >j", "! @", "@ # bad \n @"],
    *["cd sub && @", "cd link && @", "cd none ; @", "cd link/.. && @", "@ || cd sub && @", "@ ; >k", "{ @ ; }"],
    *["ok <<'E' \n $(bad) \nE\n @", "ok <<E && @ \n text \nE\n", "ok <<-E >f \n\t a \n\tE\n @", 'ok "$( @ )"'],
    *["if @ ; then @ ; fi", "for X in a ; do @ ; done", "env X=1 @", "ok \\\n a && \n @"],
]


def _tokens(random, depth):
    if depth == 0 or random.random() < 0.3:
        parts = [random.choice(PROGRAMS), *random.choices(WORDS, k=random.randrange(3))]
        parts += random.choices(REDIRECTS, k=random.randrange(2))
        return [token for part in parts for token in (part, " ")]
    parts = random.choice(SHAPES).split(" ")
    return [token for part in parts for token in (*(_tokens(random, depth - 1) if part == "@" else [part]), " ")]


def tricky_line(random):
    """Token soup, or a well-formed line with a few tokens dropped in."""
    if random.random() < 0.4:
        return random.choice(["ok ", ""]) + "".join(random.choices(TOKENS, k=random.randint(1, 7)))
    tokens = _tokens(random, 2)
    for _ in range(random.randrange(4)):
        place = random.randrange(len(tokens) + 1)
        tokens[place : place + random.randrange(2)] = [random.choice(TOKENS)]
    return "".join(tokens)


class Bash:
    def __init__(self, folder):
        self.bash = program("bash")
        self.stubs, self.root = folder / "stubs", folder.resolve() / "root"
        self.cwd = self.root.joinpath(*"abcdefgh")
        self.stubs.mkdir()
        for name in ("ok", "bad"):
            (self.stubs / name).write_text(f'#!{self.bash}\necho {name} >&$LOG\n[ "$1" != fail ]\n')
            (self.stubs / name).chmod(0o755)
        for name in ("sh", "env"):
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


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        *[("pytest *", line) for line in ["pytest", "cd sub && pytest -q tests/test_a.py 2>&1", "'pytest'  \\\n -q"]],
        *[("pytest *", line) for line in ["pytest tests/*.py -k 'a or b'", "pytest 测试 é # why", "(pytest ~/a) &"]],
        *[("git *", line) for line in ['git commit -m "a; b"', "git show HEAD~1 stash@{0}", "git add . &&\n git log"]],
        *[("git *", line) for line in ["git commit -F - <<'E'\n$(a) `b`\nE", 'git grep "a$" --format=%h', 'git a ""']],
        *[("git *", line) for line in ['git commit -m "a\n\nb \\"c\\""', "git log -n 5 >/dev/null", "git a\\ b\n"]],
        ("*", "npm test | tail -n 20"),
        ("pytest tests/*", "pytest tests/*.py"),
        ("npm run test:*", "npm run test:unit"),
        ('git commit -m "a b"', "git  commit -m 'a b'"),
    ],
)
def test_everyday_lines_are_allowed(pattern, line):
    assert allows(pattern, line)


@pytest.mark.parametrize(
    "line",
    [
        *["gitx", "git log && rm a", "git log; rm a", "git log\nrm a", "(rm a)", "git $(rm a)", "git `rm a`", "git $X"],
        *["X=1 git log", "PATH=.; git log", "env git log", "./git log", "git <(rm a)", "git <<E\n`rm a`\nE", "git '"],
        *["git >$X", "git >/dev/tcp/host/80", "git >&'$(rm a)'", "git {PATH}>a", "git a\r#;rm a", "git \\ #;rm a"],
        *["cd $X && git log", "cd - && git log", "cd && git log", "git() { git a; }", "git\0", "git \ud800", "git*"],
    ],
)
def test_nothing_rides_on_an_allow_rule(line):
    assert not allows("git *", line)


@pytest.mark.parametrize(
    "line", ["export PATH=.", "pushd a", "command cd a", "printf -v PATH .", "printf %n PATH", "test -v 'a[$(b)]'"]
)
def test_what_changes_the_shell_itself_is_not_understood(line):
    assert not allows("*", line)


@pytest.mark.parametrize("operator", "|&;()<>")
def test_a_line_with_too_many_of_any_operator_is_not_read(operator):
    assert denies("rm *", "rm a\n" + operator * (MAX_OPERATORS + 1)) == "maybe"


def test_lines_past_the_limits_could_be_anything():
    for line in ("a " * MAX_LENGTH, "( " * MAX_DEPTH + "a" + " )" * MAX_DEPTH, "env " * 300 + "rm", "a|" * 2000):
        assert denies("rm *", line) == "maybe"


@pytest.mark.parametrize(
    ("answer", "line"),
    [
        *[("yes", line) for line in ["git push", "X=1 /usr/bin/GIT 'pu'sh a", "\\git -C x -c a=b push", "git push $X"]],
        *[("yes", f"{wrapper} git push") for wrapper in ["sudo -u a env X='a b'", "timeout -s 9 5 nice -n 1", "time"]],
        *[("yes", f"{wrapper} git push") for wrapper in ["command", "exec", "a | xargs -n 1", "eval", "uv run", "!"]],
        *[("yes", line) for line in ["bash -lc 'a; git push'", "find . -exec git push {} \\;", "eval 'X=1;git push'"]],
        *[("yes", line) for line in ['a "$(git push)"', "a `git push`", "f() { git push; }", "X=$(git push)"]],
        *[("yes", line) for line in ["for a in b; do git push; done", "cat <<E\n$(git push)\nE", "trap 'git push' 0"]],
        *[("maybe", line) for line in ["$CMD x", "a | sh", "git $X", "git pu*", "git {push,a}", 'sh -c "$X"', "if ("]],
        *[("maybe", line) for line in ["a | xargs git", "xargs -I% sh -c %", "env -S 'git push'", "git >f push"]],
        *[("maybe", line) for line in ["cat <<E\n`git push`\nE", "git pu\\\nsh", "git $'\\x70ush'", "sudo $X"]],
        *[("no", line) for line in ["git log push", "echo git push", "git pushx", "git log $X", "sh build.sh", "X=1"]],
        *[("no", line) for line in ["cat <<'E'\ngit push\nE", "sudo echo git push", "for a in *; do b $a; done"]],
        *[("no", line) for line in ["[ -f a ] && b", "export X=1 && a", "git commit -m \"$(cat <<'E'\na\nE\n)\""]],
    ],
)
def test_a_deny_rule_sees_through_disguises(answer, line):
    assert denies("git push *", line) == answer


def test_files_are_found_under_each_folder_that_the_shell_could_be_in(tmp_path):
    (tmp_path / "link").symlink_to("real")
    script = parse("cd link && a <in >out 2>&1; b >>log 2>/dev/null", tmp_path)
    assert script.understood
    assert script.folders == (tmp_path / "real",)
    assert script.reads == (tmp_path / "real/in",)
    assert set(script.writes) == {tmp_path / "real/out", tmp_path / "real/log", tmp_path / "log"}


@pytest.mark.parametrize("pattern", ["", "a && b", "a | b", "a > b", "a 'b", "X=1 a", "a $(b)", "a\nb"])
def test_a_pattern_that_cannot_match_is_refused(pattern):
    with pytest.raises(ValueError, match="pattern"):
        CommandPattern(pattern)


@pytest.mark.parametrize(("line", "other"), [("rm a", "rm a b"), ("rm '*'", "rm *"), ('rm "it\'s *"', 'rm "it\'s a"')])
def test_an_exact_pattern_allows_one_command(line, other):
    pattern = exact_pattern(*parse(line, Path()).commands)
    assert allows(pattern, line)
    assert not allows(pattern, other)


@pytest.mark.parametrize("line", ["rm *", "rm $X", "X=1 rm a"])
def test_a_command_that_can_vary_has_no_exact_pattern(line):
    assert exact_pattern(*parse(line, Path()).commands) is None


def test_bash_does_no_more_than_an_allowed_line_shows(tmp_path):
    bash, random = Bash(tmp_path), Random(1)
    lines = [line for _ in range(1500) if allows("ok *", line := tricky_line(random), bash.cwd)]
    assert len(lines) > 150
    for line in lines:
        ran, made = bash.run(line)
        assert ran <= {"ok"}, line
        assert made <= set(parse(line, bash.cwd).writes), line


def test_bash_never_runs_a_program_that_a_deny_rule_missed(tmp_path):
    bash, random = Bash(tmp_path), Random(2)
    lines = [line for _ in range(2500) if "bad" in (line := tricky_line(random)) and denies("bad *", line) == "no"]
    assert len(lines) > 100
    for line in lines:
        assert "bad" not in bash.run(line)[0], line
