"""What `galley acp` may import before its first text. Every user waits for each addition to these lists."""

import re
import subprocess
import sys

from support.galley import spawned
from support.model import text

# Each package that Galley imports, with those that it brings along. Some of those come only if they are installed.
PACKAGES = {
    "acp": "opentelemetry",
    "anyio": "sniffio",
    "filelock": "",
    "httpx2": "httpcore2 backports h11 h2 hpack hyperframe idna socksio truststore",
    "platformdirs": "",
    "pydantic": "pydantic_core annotated_types typing_extensions typing_inspection",
    "tenacity": "",
}

# Besides its `__init__`, a feature may load what its `setup` hands out, and what the first read or edit would wait for.
INNER_MODULES = {
    "compaction": "crowding plan report threshold",
    "custom_prompts": "files",
    "instructions": "formats reader repeats selection",
    "lsp": "edits launch report server",
    "network": "approvals loopback note",
    "outside_changes": "files",
    "protected_paths": "set_aside",
    "sandbox_git": "services",
    "subagents": "mentions roster task",
    "toolset": "jobs",
    "undo": "attribution background changes checkpoints claims git recorder repository retention snapshots storage "
    "user_repository versions",
}

UNLISTED_STDLIB = ("_sysconfigdata", "_missing_stdlib_info")  # These are made when Python is built.
NOT_YET = (
    "galley.agent.protocol.extensions.",
    "galley.agent.protocol.v2",
    "galley.tools.files.apply_patch",
    "galley.tools.mcp.server",
)


def imported_in(verbose_output):
    return set(re.findall(r"import '([\w.]+)' # ", verbose_output))


async def test_a_start_imports_only_what_the_first_text_needs(home, model, project):
    model.replies(text("Hello."))
    async with spawned(project, env={"PYTHONVERBOSE": "1"}) as editor:
        assert (await editor.prompt()).text == "Hello."
        modules = imported_in(editor.stderr.read_text())
    modules -= imported_in(subprocess.run([sys.executable, "-v", "-c", ""], capture_output=True, text=True).stderr)

    packages = {name.partition(".")[0] for name in modules if not name.startswith(UNLISTED_STDLIB)}
    allowed = {"galley", *sys.stdlib_module_names, *PACKAGES, *" ".join(PACKAGES.values()).split()}
    assert packages - allowed == set()

    inner = {found[1] for name in modules if (found := re.fullmatch(r"galley\.agent\.features\.(\w+\..+)", name))}
    assert inner == {f"{feature}.{name}" for feature, names in INNER_MODULES.items() for name in names.split()}
    assert [name for name in modules if name.startswith(NOT_YET)] == []


def test_a_headless_start_without_recipes_imports_nothing_for_them():
    code = "import sys, galley.agent.cli.run; print({'yaml', 'jinja2'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
