"""The manual stays true: its settings load, it names all of them, and its links lead somewhere."""

import re
import tomllib
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from galley.agent.config.load import load_settings
from galley.agent.config.places import config_file
from galley.agent.config.settings import Section

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def config_snippets():
    for page in PAGES:
        for token in tokens(page):
            if token.info == "toml" and not token.content.startswith("[project"):  # a plug-in's pyproject.toml
                yield pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")


def links(page):
    spans = [span for token in tokens(page) for span in token.children or ()]
    addresses = [urlsplit(address) for span in spans if (address := span.attrGet("href") or span.attrGet("src"))]
    return [address for address in addresses if not address.scheme]


def anchors(page):
    titles = [title.content for mark, title in pairwise(tokens(page)) if mark.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def resolves(link, page):
    target = page.parent / link.path if link.path else page
    return target.exists() and (not link.fragment or link.fragment in anchors(target))


@pytest.mark.parametrize("snippet", list(config_snippets()))
def test_a_snippet_loads_as_the_config_file(snippet):
    config_file().parent.mkdir()
    config_file().write_text(snippet, encoding="utf-8")
    assert load_settings({}).model_fields_set == tomllib.loads(snippet).keys()


def test_the_configuration_page_names_every_setting():
    page = (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`", page))))
    assert {key for section in Section.__subclasses__() for key in section.model_fields} - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link.geturl() for link in links(page) if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {ROOT / link.path for link in links(ROOT / "README.md")} == set()
