"""Every page stays true: its settings load, its links lead somewhere, and the files that it names exist."""

import re
import tomllib
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

from galley.agent.config.load import load_settings
from galley.agent.config.places import config_file
from galley.agent.protocol import v1
from galley.agent.protocol.content import EXTENSION_PREFIX
from galley.agent.protocol.extensions import handlers
from galley.agent.wiring import Wiring
from support.docs import MANUAL, PAGES, code_blocks, name_of, spans, tokens
from support.outside import ROOT

# A path that starts at one of the repository's folders, or any path to a Python file.
SOURCE_PATH = re.compile(
    r"(\.ci|agent|benchmarks|docs|examples|prompts|providers|registry|scripts|tests|tools)/[\w./-]*|[\w.-]+/[\w./-]+\.py"
)
EXAMPLE_PATHS = {"hidden/check.py"}  # Inside each repair task's folder.


def config_snippets():
    for page in PAGES:
        for token in tokens(page):
            if token.info == "toml" and not token.content.startswith("[project"):  # a plug-in's pyproject.toml
                yield pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")


def links(page):
    addresses = [urlsplit(address) for span in spans(page) if (address := span.attrGet("href") or span.attrGet("src"))]
    return [address for address in addresses if not address.scheme]


def anchors(page):
    titles = [title.content for mark, title in pairwise(tokens(page)) if mark.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def resolves(link, page):
    target = page.parent / link.path if link.path else page
    return target.exists() and (not link.fragment or link.fragment in anchors(target))


def source_paths(page):
    """The paths in the page's inline code and shell commands. Methods such as `tools/list` only look like paths."""
    code = [span.content for span in spans(page) if span.type == "code_inline"]
    code += code_blocks(page, "sh") + [token.content for token in tokens(page) if token.type == "code_block"]
    methods = {*v1.METHODS, *(method.removeprefix(EXTENSION_PREFIX) for method in handlers(Wiring()))}
    return set(filter(SOURCE_PATH.fullmatch, " ".join(code).split())) - methods - EXAMPLE_PATHS


@pytest.mark.parametrize("snippet", list(config_snippets()))
def test_a_snippet_loads_as_the_config_file(snippet):
    config_file().parent.mkdir()
    config_file().write_text(snippet, encoding="utf-8")
    assert load_settings({}).model_fields_set == tomllib.loads(snippet).keys()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_resolves(page):
    assert [link.geturl() for link in links(page) if not resolves(link, page)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_source_path_exists(page):
    assert sorted(path for path in source_paths(page) if not (ROOT / path).exists()) == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {ROOT / link.path for link in links(ROOT / "README.md")} == set()
