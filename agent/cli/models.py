from ...providers.catalog import context_window, price_of
from ...providers.model import Model
from ...tools.secrets import Secrets
from ..config.credentials import Keys
from ..config.load import SessionConfig
from ..config.models import Models
from ..config.places import config_file, data_folder
from .flags import absolute_folder
from .terminal.streams import print_err, print_out

HEADINGS = ("model", "window", "$/M in", "$/M out", "")
UNKNOWN = "?"


def models() -> None:
    known = Models(SessionConfig.load(absolute_folder(None), data_folder(), {}).settings, Secrets(), Keys())
    if not (usable := known.usable()):
        print_err(f"No model is usable. Run `galley login`, or name a model in {config_file()}, or try demo/echo.")
        return
    default = known.default()
    rows = [HEADINGS, *((*_cells(known.describe(model)), "default" if model == default else "") for model in usable)]
    width = max(len(row[0]) for row in rows)
    print_out("\n".join("{:{width}}  {:>10}  {:>8}  {:>8}  {}".format(*row, width=width).rstrip() for row in rows))


def _cells(model: Model) -> tuple[str, ...]:
    window, price = context_window(model), price_of(model)
    prices = (f"{price.input:.4g}", f"{price.output:.4g}") if price else (UNKNOWN, UNKNOWN)
    return model.id, f"{window:,}" if window else UNKNOWN, *prices
