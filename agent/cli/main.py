"""The entry point. A subcommand's module is imported only when it is chosen."""

import gc
import keyword
import sys
from typing import TYPE_CHECKING

from ..base.errors import GalleyError, UsageError, suggest
from ..diagnostics import logger, start_logging
from . import ExitCode
from .overview import COMMANDS, SUMMARY, help_text, version
from .prompt_argument import UnknownFlagError, with_prompt_last
from .terminal.console import escape_codes_on
from .terminal.streams import can_converse, open_closed_streams, print_err, print_out, take_over_stdio

if TYPE_CHECKING:
    from cyclopts import App


def application() -> "App":
    from cyclopts import App, Parameter

    app = App("galley", help=SUMMARY, version=version, default_parameter=Parameter(negative=()))
    for position, (name, summary) in enumerate(COMMANDS.items()):
        module = f"{name}_" if keyword.iskeyword(name) else name
        app.command(f"{__package__}.{module}:{module}", name=name, help=summary, sort_key=position)
    return app


def _run_command(arguments: list[str]) -> int:
    from cyclopts import CycloptsError, UnknownCommandError, UnknownOptionError, UnusedCliTokensError

    takes_prompt = arguments[:1] in (["run"], ["chat"])
    arguments = with_prompt_last(arguments) if takes_prompt else arguments
    try:
        return application()(
            arguments, print_error=False, exit_on_error=False, result_action="return_int_as_exit_code_else_zero"
        )
    except CycloptsError as error:
        if isinstance(flag := error.__cause__, UnknownFlagError):
            raise UsageError(f"There is no such option: {flag}. {_nearest_flag(arguments[0], str(flag))}") from None
        advice = "See --help."
        if isinstance(error, UnusedCliTokensError) and takes_prompt:
            advice = "Put quotes around a prompt of several words."
        elif isinstance(error, UnknownOptionError) and arguments[:2] == ["mcp", "add"] and "--" not in arguments:
            advice = "Put -- before the server's command, or see --help."
        elif len(arguments) == 1 and isinstance(error, UnknownCommandError) and " " not in arguments[0]:
            advice = "See --help. Before a prompt of one word, put `chat` or `run`."
        elif arguments and " " in arguments[0]:
            advice = "To run a prompt with no terminal, put `run` before it."
        print_err(f"galley: {error} {advice}")
        return ExitCode.USAGE


def _nearest_flag(command: str, wrong: str) -> str:
    arguments = application()[command].assemble_argument_collection()
    names = (name for it in arguments if it.show for name in it.names if name not in it.negatives)
    return suggest(wrong, (name for name in names if name.startswith("--")))


def _run(arguments: list[str]) -> int:
    """The usual ways to start need no parser, which is slow to load. On a terminal, `chat` may be left out."""
    match arguments:
        case ["--version"]:
            print_out(version())
        case ["--help" | "-h"]:
            print_out(help_text())
        case ["acp"]:
            from .editor import serve_editor

            serve_editor({})
        case ["acp", "--connect", url] if not url.startswith("-"):
            from .editor import relay_editor

            relay_editor(url)
        case [] | ["chat"] if can_converse():
            from .interactive import Start, converse

            return converse(Start())
        case _:
            first = arguments[0] if arguments else ""
            is_for_chat = " " in first or (first.startswith("-") and first not in ("-h", "--help", "--version"))
            return _run_command(["chat", *arguments] if is_for_chat and can_converse() else arguments)
    return ExitCode.DONE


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
