"""What shell rules see in a command line, with real bash as the judge."""

from pathlib import Path
from random import Random

import pytest

from galley.agent.permissions.shell.patterns import CommandPattern, exact_pattern
from galley.agent.permissions.shell.script import MAX_DEPTH, MAX_LENGTH, MAX_OPERATORS, parse
from support.bash import TOKENS, Bash, allows, denies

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


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        *[("pytest *", line) for line in ["pytest", "cd sub && pytest -q tests/test_a.py 2>&1", "'pytest'  \\\n -q"]],
        *[("pytest *", line) for line in ["pytest tests/*.py -k 'a or b'", "pytest 测试 é # why", "(pytest ~/a) &"]],
        *[("git *", line) for line in ['git commit -m "a; b"', "git show HEAD~1 stash@{0}", "git add . &&\n git log"]],
        *[("git *", line) for line in ["git commit -F - <<'E'\n$(a) `b`\nE", 'git grep "a$" --format=%h', 'git a ""']],
        *[("git *", line) for line in ['git commit -m "a\n\nb \\"c\\""', "git log -n 5 >/dev/null", "git a\\ b\n"]],
        *[
            ("echo *", line)
            for line in ['echo "exit $?"', "echo ${PIPESTATUS[0]} $((1+2))", "echo $'a\\n'", "echo >&2 a"]
        ],
        ("CI=1 git *", "CI='1' git status"),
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
    ("pattern", "line"),
    [
        *[("git *", line) for line in ["CI=1 git log", "git ${x%a}", "git $?$X", "git $((PATH=1))", "git $'\\x41'"]],
        *[("git log", line) for line in ["CI=1 git log", "git log $?", "git log$?", "git log >/dev/null -p"]],
        *[("CI=1 git *", line) for line in ["git log", "CI=2 git log", "CI=1 PATH=. git log", "CI=$X git log"]],
        *[("*", line) for line in ["$? a", "a >$?", "cd $? && a", "a `b`", "[[ a ]]", "a <<E\n$(b)\nE", "cd a >f b"]],
        *[("*", f'a "$({inner}\nb\nE\n)"') for inner in ["cat <<E", "cat c <<'E'", "cat <<'E' | c", "cat <<'E'\nE\nc"]],
        ("*", "a $(cat <<'E'\nb\nE\n)"),
        ("echo '$?'", "echo $?"),
        *[("*", line) for line in ["a <<<$X", "a <<<`b`"]],
        ("git * --dry-run", "git push $? --dry-run"),
    ],
)
def test_a_rule_covers_no_assignment_or_expansion_that_it_does_not_show(pattern, line):
    assert not allows(pattern, line)


def test_a_deny_rule_that_sets_a_variable_covers_only_lines_that_set_it():
    lines = ["CI=1 git log", "X=1 CI=1 git log", "env CI=1 git log", "git log"]
    assert [denies("CI=1 git *", line) for line in lines] == ["yes", "yes", "yes", "no"]


@pytest.mark.parametrize(
    "line", ["export PATH=.", "pushd a", "command cd a", "printf -v PATH .", "printf %n PATH", "test -v 'a[$(b)]'"]
)
def test_what_changes_the_shell_itself_is_not_understood(line):
    assert not allows("*", line)


@pytest.mark.parametrize("operator", "|&;()<>")
def test_a_line_with_too_many_of_any_operator_is_not_read(operator):
    assert denies("rm *", "rm a\n" + operator * (MAX_OPERATORS + 1)) == "maybe"


def test_a_long_line_within_the_limits_is_read():
    assert denies("rm *", f"sh -{'c' * 90_000}1 a") == "maybe"
    assert len(parse("echo >x " + "a " * 10_000, Path("/")).commands[0].words) == 10_001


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
        *[("yes", line) for line in ["git >f push", "a && git 2>&1 push", "cat <<E\n`git push`\nE", "git $'push'"]],
        *[("maybe", line) for line in ["cat() { a; }; git \"$(cat <<'E'\nlog\nE\n)\""]],
        *[("maybe", line) for line in ["$CMD x", "a | sh", "git $X", "git pu*", "git {push,a}", 'sh -c "$X"', "if ("]],
        *[("maybe", line) for line in ["a | xargs git", "xargs -I% sh -c %", "env -S 'git push'"]],
        *[("yes", line) for line in ["xargs -0 -n 1 -I{} git push {}", "xargs -I {} -L 1 git push"]],
        *[("maybe", line) for line in ["xargs -I{} {}", "xargs -rI a a", "xargs -n $X a", "xargs -I {} git {}"]],
        *[("maybe", line) for line in ["git pu\\\nsh", "git $'\\x70ush'", "sudo $X"]],
        *[("no", line) for line in ["git log push", "echo git push", "git pushx", "git log $X", "sh build.sh", "X=1"]],
        *[("no", line) for line in ["cat <<'E'\ngit push\nE", "sudo echo git push", "for a in *; do b $a; done"]],
        *[("no", line) for line in ["[ -f a ] && b", "export X=1 && a", "git commit -m \"$(cat <<'E'\na\nE\n)\""]],
    ],
)
def test_a_deny_rule_sees_through_disguises(answer, line):
    assert denies("git push *", line) == answer


def test_a_deny_rule_knows_a_program_in_the_home_folder_by_each_of_its_names():
    assert {denies(f"{name} *", "~/bin/tool a") for name in ("tool", "~/bin/tool", Path.home() / "bin/tool")} == {"yes"}


@pytest.mark.parametrize(
    "line",
    [
        *[
            f"{change} ~/bin/tool"
            for change in ["HOME=/opt;", "export HOME=/opt && env", "read HOME;", ". ./settings;"]
        ],
        *["eval HOME=/opt; ~/bin/tool", "f() { ~/bin/tool; }; HOME=/opt f", "env HOME=/opt sh -c '~/bin/tool'"],
        *["for HOME in /opt; do find . -exec ~/bin/tool ';'; done", "~/../opt/bin/tool", "HOME=/dev; sh ~/stderr"],
    ],
)
def test_a_program_in_the_home_folder_could_be_any_once_the_line_changes_home(line):
    assert denies("/opt/bin/tool *", line) == "maybe"


@pytest.mark.parametrize("line", ["X=$HOME; ~/bin/tool", "HOME=/opt; ls ~/bin", ". ~/.profile; sh -c 'find ~/bin'"])
def test_other_uses_of_the_home_folder_are_no_cause_to_ask(line):
    assert denies("/opt/bin/tool *", line) == "no"


def test_files_are_found_under_each_folder_that_the_shell_could_be_in(tmp_path):
    (tmp_path / "link").symlink_to("real")
    script = parse("cd link && a <in >out 2>&1; b >>log 2>/dev/null", tmp_path)
    assert script.understood
    assert script.folders == (tmp_path / "real",)
    assert script.reads == (tmp_path / "real/in",)
    assert set(script.writes) == {tmp_path / "real/out", tmp_path / "real/log", tmp_path / "log"}


@pytest.mark.parametrize(
    "pattern",
    ["", "a && b", "a | b", "a > b", "a 'b", "X=1 a", "a $(b)", "a\nb", "a `b`", "a ${b%c}", "CI=1", "CI=* a"],
)
def test_a_pattern_that_cannot_match_is_refused(pattern):
    with pytest.raises(ValueError, match="pattern"):
        CommandPattern(pattern)


@pytest.mark.parametrize(("line", "other"), [("rm a", "rm a b"), ("rm '*'", "rm *"), ('rm "it\'s *"', 'rm "it\'s a"')])
def test_an_exact_pattern_allows_one_command(line, other):
    pattern = exact_pattern(*parse(line, Path()).commands)
    assert allows(pattern, line)
    assert not allows(pattern, other)


@pytest.mark.parametrize("line", ["rm *", "rm $X", "X=1 rm a", "rm $?", "PATH=a rm a", "LANG=../a rm a", "CI=$X rm a"])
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
