from urllib.parse import urlsplit

import pytest

from tests.docs.pages import PAGES, anchors, links


def leads_somewhere(page, link):
    address = urlsplit(link)
    path = PAGES[page].parent / address.path if address.path else PAGES[page]
    return path.exists() and (not address.fragment or address.fragment in anchors(path))


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_leads_to_a_file_and_a_heading(page):
    relative = [link for link in links(page) if not urlsplit(link).scheme]
    assert [link for link in relative if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {urlsplit(link).path.removeprefix("docs/") for link in links("README.md")}
    assert PAGES.keys() - listed == {"README.md"}
