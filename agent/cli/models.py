import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cyclopts import App

from ...providers.catalog import context_window, price_of
from ...providers.model import Model
from ...tools.secrets import Secrets
from ..base.errors import GalleyError, UsageError
from ..config.credentials import Keys
from ..config.load import SessionConfig
from ..config.model_lists import refresh_lists
from ..config.models import Models
from ..config.places import config_file, data_folder
from . import ExitCode
from .flags import absolute_folder, new_backend
from .terminal.streams import print_err, print_out

if TYPE_CHECKING:
    from ..features.local_models.methods import LocalModel

HEADINGS = ("model", "window", "$/M in", "$/M out", "")
UNKNOWN = "?"
MAX_MATCHES = 50

models = App("models")


@models.default
def list_(*, refresh: bool = False) -> ExitCode:
    """List the usable models.

    Args:
        refresh: First fetch the model lists of your providers and of models.dev, and save them.
    """
    known = _load()
    results = asyncio.run(refresh_lists(known, known.in_use())) if refresh else []
    for result in results:
        print_err(result.text)
    _warn_of_damage(known)
    if usable := known.usable():
        default = known.default()
        _print_table(known, {model: "default" if model == default else "" for model in usable})
    else:
        print_err(f"No model is usable. Run `galley login`, or name a model in {config_file()}, or try demo/echo.")
    return ExitCode.DONE if all(result.succeeded for result in results) else ExitCode.FAILED


@models.command
def search(*text: str, offline: bool = False) -> ExitCode:
    """Find models by name: in the saved lists of every provider, and among the GGUF models on Hugging Face.

    Args:
        text: Words that the model's name must all contain, in any letter case.
        offline: Search only the saved lists, and contact no server.
    """
    if not (words := " ".join(text).casefold().split()):
        raise UsageError("Say what to look for, as in: galley models search sonnet")
    known = _load()
    _warn_of_damage(known)
    if found := _find(known, words):
        _print_table(known, dict(list(found.items())[:MAX_MATCHES]))
    if len(found) > MAX_MATCHES:
        print_err(f"These are {MAX_MATCHES} of {len(found):,} models. Add a word to narrow the search.")
    on_hub = [] if offline else _search_hub(" ".join(words))
    if on_hub:
        print_out("\n".join([*([""] if found else []), *on_hub]))
        print_err("To download one from Hugging Face, run `galley models pull REPOSITORY`.")
    elif not found:
        print_err("No known model has such a name. To fetch the current lists, run `galley models --refresh`.")
    return ExitCode.DONE if found or on_hub else ExitCode.FAILED


@models.command
def pull(name: str, /) -> None:
    """Download a GGUF model from Hugging Face. Run it again to resume a download, or to update the model.

    Args:
        name: OWNER/REPOSITORY, and optionally a colon and a quantization or a file's name. The default is Q4_K_M.
    """
    from ..features.local_models import library, methods
    from .terminal.downloads import draw_progress

    try:
        with draw_progress(name) as on_progress:
            pulled = asyncio.run(library.pull(new_backend(), name, on_progress))
    except KeyboardInterrupt:
        print_err("The download has stopped. The same command resumes it.")
        raise
    print_out(_instructions(methods.describe(pulled)))


@models.command
def downloaded() -> None:
    """List the models that have been pulled, and how to use each."""
    from rich.filesize import decimal

    from ..features.local_models.methods import listing

    found = listing(new_backend())
    unfinished = (f"{it.name} ({decimal(it.size)} so far)\n  Not finished. Pull it again." for it in found.partial)
    if entries := [*map(_instructions, found.models), *unfinished]:
        print_out("\n".join(entries))
    else:
        print_err("No model has been downloaded. Find one with `galley models search`, and then pull it.")


@models.command
def remove(name: str, /) -> None:
    """Delete a model that has been pulled, wholly or in part.

    Args:
        name: Its name, as `galley models downloaded` shows it.
    """
    from ..features.local_models import library

    print_out(f"Removed {asyncio.run(library.remove(new_backend(), name))}.")


def _search_hub(query: str) -> list[str]:
    """The lines of a table, or none if nothing is found. A failure is reported, and does not end the command."""
    from ..features.local_models import library

    try:
        matches = asyncio.run(library.search(new_backend(), query))
    except GalleyError as error:
        print_err(f"Hugging Face was not searched. {error}")
        return []
    if not matches:
        print_err("Hugging Face has no GGUF model with such a name.")
    rows = [(it.id, f"{it.downloads:,}", "gated" if it.gated else "") for it in matches]
    rows = rows and [("Hugging Face repository", "downloads", ""), *rows]
    width = max((len(row[0]) for row in rows), default=0)
    return ["{:{width}}  {:>11}  {}".format(*row, width=width).rstrip() for row in rows]


def _instructions(model: "LocalModel") -> str:
    from rich.filesize import decimal

    return (
        f"{model.name} ({decimal(model.size)})\n"
        f"  Choose the model {model.model_id}, and Galley starts llama-server for it.\n"
        f"  Or choose {model.server.model_id}, and start the server yourself:\n"
        f"    {model.server.command}"
    )


def _load() -> Models:
    return Models(SessionConfig.load(absolute_folder(None), data_folder(), {}).settings, Secrets(), Keys())


def _find(known: Models, words: list[str]) -> dict[str, str]:
    """The matching models, each with a remark. Those that can be used now come first."""
    ready, remarks = known.ready(), dict.fromkeys(known.usable(), "")
    for provider, endpoint in known.endpoints.items():
        inventory = known.lists.of(endpoint)
        login = "" if provider in ready else "needs a login"
        for name in inventory.names():
            status = "deprecated" if inventory.is_deprecated(name) else ""
            remarks[f"{provider}/{name}"] = ", ".join(filter(None, [login, status]))
    matches = (model for model in remarks if all(word in model.casefold() for word in words))
    return {model: remarks[model] for model in sorted(matches, key=lambda model: bool(remarks[model]))}


def _warn_of_damage(known: Models) -> None:
    for warning in known.lists.warnings():
        print_err(warning)


def _print_table(known: Models, remarks: Mapping[str, str]) -> None:
    rows = [HEADINGS, *((*_cells(known.describe(model)), remark) for model, remark in remarks.items())]
    width = max(len(row[0]) for row in rows)
    print_out("\n".join("{:{width}}  {:>10}  {:>8}  {:>8}  {}".format(*row, width=width).rstrip() for row in rows))


def _cells(model: Model) -> tuple[str, ...]:
    window, price = context_window(model), price_of(model)
    prices = (f"{price.input:.4g}", f"{price.output:.4g}") if price else (UNKNOWN, UNKNOWN)
    return model.id, f"{window:,}" if window else UNKNOWN, *prices
