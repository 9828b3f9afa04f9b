"""The prompts that can be changed, and the user's files that override them."""

import os
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ....prompts.builder import prompt_file
from ....tools.base import ToolError
from ...base.errors import suggest
from ...base.text import code, escape_controls
from ...config.user_files import find_file, list_folder, read_text, reason_of

FOLDER = "prompts"
MAX_CHARACTERS = 100_000


@dataclass(frozen=True)
class Prompt:
    name: str
    built_in: Path  # The code that sends it must render it with `Prompts`.
    description: str

    @property
    def default_text(self) -> str:
        return self.built_in.read_text(encoding="utf-8")

    @property
    def placeholders(self) -> list[str]:
        return Template(self.default_text).get_identifiers()

    def check(self, text: str) -> None:
        """Raises a ToolError that says why the text cannot take this prompt's place."""
        if not text.strip():
            raise ToolError("it is empty")
        if len(text) > MAX_CHARACTERS:
            raise ToolError(f"it is past the limit of {MAX_CHARACTERS:,} characters")
        known, used = self.placeholders, Template(text).get_identifiers()
        if unknown := next((name[:100] for name in used if name not in known), None):
            others = ", ".join(f"${name}" for name in known) or "no values"
            raise ToolError(f"${unknown} is not known. This prompt has {others}. For a dollar sign, write $$")
        if missing := [f"${name}" for name in known if name not in used]:
            raise ToolError(f"it lacks {' and '.join(missing)}, which Galley fills in")


_FEATURES = Path(__file__).parents[1]
PROMPTS = (
    Prompt("system", prompt_file("system"), "The start of the system prompt."),
    Prompt("subagent", _FEATURES / "subagents/subagent.md", "The end of a subagent's system prompt."),
    Prompt("summary", _FEATURES / "compaction/summarise.md", "Asks for the summary that makes room in the context."),
    Prompt("side-question", _FEATURES / "side_chat/side_question.md", "Asks a side question, as /btw does."),
    Prompt("plan-mode", _FEATURES / "mode_notes/mode_plan.md", "Tells the model that plan mode is on."),
    Prompt("init", _FEATURES / "commands/init.md", "What /init sends."),
    Prompt("review", _FEATURES / "commands/review.md", "What /review sends."),
)


@dataclass(frozen=True)
class Overrides:
    folder: Path

    def file_of(self, prompt: Prompt) -> Path | None:
        return find_file(self.folder, f"{prompt.name}.md")

    def usable_text(self, prompt: Prompt) -> str | None:
        """None if there is no file. For a broken one, it raises a ToolError with the warning for the user."""
        if not (path := self.file_of(prompt)):
            return None
        try:
            prompt.check(text := read_text(path))
        except (ToolError, OSError) as error:
            raise ToolError(f"Galley uses its built-in prompt, and not {code(path)}: {reason_of(error)}.") from None
        return text

    def problem_with(self, prompt: Prompt) -> str | None:
        try:
            self.usable_text(prompt)
        except ToolError as error:
            return str(error)
        return None

    def warnings(self) -> list[str]:
        """One for each file that is broken, or whose name is that of no prompt."""
        files = [it for it in list_folder(self.folder) if not (it.name.startswith(".") or it.name.endswith("~"))]
        warnings = filter(None, map(_misnamed, files))
        return [*map(escape_controls, warnings), *filter(None, map(self.problem_with, PROMPTS if files else ()))]


def _misnamed(file: Path) -> str | None:
    names, stem = [prompt.name for prompt in PROMPTS], file.name.lower().partition(".")[0]
    if stem == "readme" or (stem in names and file.name.lower() == f"{stem}.md") or os.path.isdir(file):
        return None
    advice = f"To use it, name it {stem}.md." if stem in names else suggest(stem, names)
    return f"{code(file)} is not used, since no prompt has its name. {advice}"
