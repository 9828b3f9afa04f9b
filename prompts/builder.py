"""Fills in prompts. Each is a Markdown file, which is kept here or in the folder of the feature that uses it."""

from collections.abc import Callable
from pathlib import Path
from string import Template


def renderer(module_file: str) -> Callable[..., str]:
    """Make the `render` function for the prompts that lie beside a module. Call it with `__file__`."""

    def render(name: str, **values: object) -> str:
        """The file `name`.md, with each $placeholder replaced. A value is never read as a template."""
        text = Path(module_file).with_name(f"{name}.md").read_text(encoding="utf-8")
        return Template(text).substitute(values).strip()

    return render


render = renderer(__file__)
