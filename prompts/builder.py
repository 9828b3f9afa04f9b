"""Fills in prompts. Each is a Markdown file, which is kept here or in the folder of the feature that uses it."""

from pathlib import Path
from string import Template


def render(name: str, beside: str = __file__, /, **values: object) -> str:
    """The file `name`.md, with each $placeholder replaced. For a prompt in its own folder, a feature passes `__file__`.

    A value is never read as a template.
    """
    return Template(prompt_file(name, beside).read_text(encoding="utf-8")).substitute(values).strip()


def prompt_file(name: str, beside: str = __file__) -> Path:
    return Path(beside).with_name(f"{name}.md")
