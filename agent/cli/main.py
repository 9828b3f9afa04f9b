"""The entry point. A subcommand's module is imported only when it is chosen."""

import gc
import keyword
import sys
from typing import TYPE_CHECKING

from ..base.errors import GalleyError, UsageError
from ..diagnostics import logger, start_logging
from . import ExitCode
from .prompt_argument import with_prompt_last
from .terminal.console import escape_codes_on
from .terminal.streams import can_converse, open_closed_streams, print_err, take_over_stdio

if TYPE_CHECKING:
    from cyclopts import App

# Help shows these texts in place of each docstring's first line, so that `galley --help` imports no command.
COMMANDS = {
    "chat": "Talk to Galley in this terminal. Plain `galley` does the same.",
    "acp": "Speak the Agent Client Protocol on stdin and stdout, for an editor.",
    "run": "Run one prompt. The answer goes to stdout, and progress to stderr.",
    "serve": "Speak the Agent Client Protocol over WebSocket and HTTP. Whoever has the URL can run commands as you.",
    "demo": "Watch Galley fix a bug with a scripted model. It needs no key and no network.",
    "sessions": "List, search, read, fork, export, share, import and delete stored sessions.",
    "trash": "List and restore the files that undo or the sandbox has set aside.",
    "trust": "Trust a project's settings. See them first with --show, because they can allow and start commands.",
    "login": "Store a provider's API key, which you type or pipe in.",
    "logout": "Delete stored API keys. Keys in the environment stay in use.",
    "models": "List the usable models with their windows and prices, and search for, pull and remove local ones.",
    "import": "Take over your set-up of Claude Code, Codex, goose, Gemini CLI, opencode or Cursor.",
    "mcp": "Add, list and remove MCP servers, and sign in to them.",
    "schedule": "Run recipes at set times, and see how their last runs went.",
    "transcribe": "Print the words of a recording.",
    "setup": "Add Galley to Zed or a JetBrains IDE.",
    "doctor": "Check the set-up, and say how to fix what is wrong.",
    "completion": "Print a script for shell completion. For bash: source <(galley completion bash)",
}


def _version() -> str:
    from importlib.metadata import version

    return version("galley-acp")


def application() -> "App":
    from cyclopts import App, Parameter

    summary = "A coding agent for any model, for terminals, editors and scripts."
    app = App("galley", help=summary, version=_version, default_parameter=Parameter(negative=()))
    for position, (name, help_text) in enumerate(COMMANDS.items()):
        module = f"{name}_" if keyword.iskeyword(name) else name
        app.command(f"{__package__}.{module}:{module}", name=name, help=help_text, sort_key=position)
    return app


def _run_command(arguments: list[str]) -> int:
    from cyclopts import CycloptsError, UnknownOptionError, UnusedCliTokensError

    takes_prompt = arguments[:1] in (["run"], ["chat"])
    arguments = with_prompt_last(arguments) if takes_prompt else arguments
    try:
        return application()(
            arguments, print_error=False, exit_on_error=False, result_action="return_int_as_exit_code_else_zero"
        )
    except CycloptsError as error:
        advice = "See --help."
        if isinstance(error, UnusedCliTokensError) and takes_prompt:
            advice = "Put quotes around a prompt of several words."
        elif isinstance(error, UnknownOptionError) and arguments[:2] == ["mcp", "add"] and "--" not in arguments:
            advice = "Put -- before the server's command, or see --help."
        elif arguments and " " in arguments[0]:
            advice = "To run a prompt with no terminal, put `run` before it."
        print_err(f"galley: {error} {advice}")
        return ExitCode.USAGE


def _run(arguments: list[str]) -> int:
    """On a terminal, `chat` may be left out. With no flag to parse, its prompt appears before the parser is loaded."""
    if arguments in ([], ["chat"]) and can_converse():
        from .interactive import Start, converse

        return converse(Start())
    first = arguments[0] if arguments else ""
    is_for_chat = " " in first or (first.startswith("-") and first not in ("-h", "--help", "--version"))
    return _run_command(["chat", *arguments] if is_for_chat and can_converse() else arguments)


def main() -> int:
    # Start-up creates many long-lived objects. At the default threshold, collecting garbage takes a tenth of its time.
    gc.set_threshold(50_000)
    open_closed_streams()
    if sys.argv[1:2] == ["--login"]:  # To log in, some editors replace the configured arguments with this flag.
        sys.argv.insert(1, "acp")
    if sys.argv[1:2] == ["acp"] and not {"-h", "--help", "--version", "--login"} & {*sys.argv}:
        take_over_stdio()  # This comes before the command's imports, because any of them might print.
    start_logging(print_err)
    try:
        with escape_codes_on():
            return _run(sys.argv[1:])
    except BrokenPipeError:
        return ExitCode.FAILED
    except (GalleyError, OSError) as error:
        logger.debug("The command failed", exc_info=True)
        print_err(f"galley: {error}")
        return ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.FAILED
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except Exception:
        logger.exception("Please report this bug")
        return ExitCode.FAILED


if __name__ == "__main__":
    sys.exit(main())
