"""What `galley --help` and `galley --version` print. It needs no parser, which would take most of their time."""

SUMMARY = "A coding agent for any model, for terminals, editors and scripts."
# Help shows these texts in place of each docstring's first line, so that it imports no command.
COMMANDS = {
    "chat": "Talk to Galley in this terminal. Plain `galley` does the same.",
    "acp": "Speak the Agent Client Protocol on stdin and stdout, for an editor.",
    "run": "Run one prompt. The answer goes to stdout, and progress to stderr.",
    "serve": "Speak the Agent Client Protocol over WebSocket and HTTP. Whoever has the URL can run commands as you.",
    "demo": "Watch Galley fix a bug with a scripted model. It needs no key and no network.",
    "sessions": "List, search, read, fork, export, share, import and delete stored sessions.",
    "trash": "List and restore the files that undo or the sandbox has set aside.",
    "trust": "Trust a project's settings. See them first with --show, because they can allow and start commands.",
    "login": "Store a provider's API key, which you type or pipe in, or sign in with a browser.",
    "logout": "Delete stored API keys and end sign-ins, also to MCP servers. Keys in the environment stay in use.",
    "models": "List the usable models with their windows and prices, and search for, pull and remove local ones.",
    "import": "Take over your set-up of Claude Code, Codex, goose, Gemini CLI, opencode or Cursor.",
    "mcp": "Add, list and remove MCP servers, and sign in to them.",
    "schedule": "Run recipes at set times, and see how their last runs went.",
    "transcribe": "Print the words of a recording.",
    "setup": "Add Galley to Zed or a JetBrains IDE.",
    "doctor": "Check the set-up, and say how to fix what is wrong.",
    "completion": "Print a script for shell completion. For bash: source <(galley completion bash)",
}
FLAGS = {"--help (-h)": "Display this message and exit.", "--version": "Display application version."}
MIN_WIDTH = 40


def version() -> str:
    from importlib import metadata

    return metadata.version("galley-acp")


def help_text() -> str:
    """It is laid out as the parser lays out the help of each command."""
    from shutil import get_terminal_size
    from textwrap import wrap

    width, rows = max(get_terminal_size().columns, MIN_WIDTH), COMMANDS | FLAGS
    indent = max(map(len, rows)) + 2
    lines = ["Usage: galley COMMAND", "", *wrap(SUMMARY, width), "", "╭─ Commands ".ljust(width - 1, "─") + "╮"]
    for name, text in rows.items():
        wrapped = wrap(name.ljust(indent) + text.replace("`", ""), width - 4, subsequent_indent=" " * indent)
        lines += (f"│ {line.ljust(width - 4)} │" for line in wrapped)
    return "\n".join([*lines, "╰".ljust(width - 1, "─") + "╯"])
