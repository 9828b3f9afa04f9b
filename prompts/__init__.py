"""The prompts that every session needs, as Markdown files, and the builder that fills them in."""
