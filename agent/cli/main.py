"""The entry point. A subcommand's module is imported only when it is chosen."""

import gc
import sys

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from ..base.errors import GalleyError, UsageError
from ..diagnostics import logger, start_logging
from .exits import Exit
from .terminal.streams import open_closed_streams, take_over_stdio, tell

COMMANDS = {
    "acp": "Speak the Agent Client Protocol on stdin and stdout, for an editor.",
    "run": "Carry out one prompt, and print the answer.",
    "serve": "Speak the Agent Client Protocol over WebSocket and HTTP.",
    "demo": "Watch Galley fix a bug with a scripted model. Needs no key.",
    "sessions": "List, read, export, import and delete stored sessions.",
    "trust": "Let a project's .galley folder apply.",
    "login": "Store a provider's API key.",
    "logout": "Drop stored keys.",
    "models": "List the models that are usable now.",
    "setup": "Add Galley to Zed or a JetBrains IDE.",
    "doctor": "Check the set-up, and say how to fix what is wrong.",
    "completion": "Print a script for shell completion.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("galley-acp")


def application() -> App:
    summary = "A coding agent for any model, for editors and scripts."
    app = App("galley", help=summary, version=_version, default_parameter=Parameter(negative=()))
    for position, (name, job) in enumerate(COMMANDS.items()):
        app.command(f"{__package__}.{name}:{name}", help=job, sort_key=position)
    return app


def main() -> int:
    # Starting makes a few hundred thousand objects that all stay, and collecting among them costs a tenth of it.
    gc.set_threshold(50_000)
    open_closed_streams()
    if sys.argv[1:2] == ["--login"]:  # Some editors put a login's arguments in place of the configured ones.
        sys.argv.insert(1, "acp")
    if sys.argv[1:2] == ["acp"] and not {"-h", "--help", "--version", "--login"} & {*sys.argv}:
        take_over_stdio()  # before the command's imports, any of which might print
    start_logging(tell)
    try:
        return application()(print_error=False, exit_on_error=False, result_action="return_int_as_exit_code_else_zero")
    except UnusedCliTokensError as error:
        is_run = sys.argv[1:2] == ["run"]
        tell(f"galley: {error} {'Put quotes around a prompt of several words.' if is_run else 'See --help.'}")
        return Exit.USAGE
    except CycloptsError as error:
        tell(f"galley: {error} See --help.")
        return Exit.USAGE
    except BrokenPipeError:
        return Exit.FAILED
    except (GalleyError, OSError) as error:
        logger.debug("The command failed", exc_info=True)
        tell(f"galley: {error}")
        return Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except Exception:
        logger.exception("Please report this bug")
        return Exit.FAILED


if __name__ == "__main__":
    sys.exit(main())
