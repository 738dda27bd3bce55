"""docs/api.md follows the docstrings."""

import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def page():
    return runpy.run_path(str(DOCS / "build_api.py"))["render"]()


def test_the_page_is_up_to_date(page):
    if (DOCS / "api.md").read_text(encoding="utf-8") != page:
        pytest.fail("docs/api.md is out of date. Run: python docs/build_api.py", pytrace=False)


def test_the_page_holds_no_doctests(page):
    assert ">>>" not in page


def test_each_link_has_one_heading(page):
    headings = re.findall(r"^#+ (.+)", page, flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    assert len(set(anchors)) == len(anchors)
    assert set(re.findall(r"\]\(#(.+?)\)", page)) <= set(anchors)
