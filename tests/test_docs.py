"""The manual's examples print what it shows, and its links lead somewhere."""

import re
import shutil

import pytest

from tests.app.service import free_port
from tests.manual import at_port, examples, run_python, run_shell
from tests.public_data import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
TEAM = ROOT / "docs/guide/run-it-for-a-team.md"
"""It makes keys, so it starts a service of its own."""
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)")

needs_a_shell = pytest.mark.skipif(
    not all(map(shutil.which, ["bash", "curl", "jq"])), reason="needs curl and jq"
)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def written_in(language):
    return [page for page in PAGES if examples(page.read_text(), language)]


@needs_a_shell
@each([page for page in written_in("sh") if page != TEAM])
def test_the_shell_examples_print_what_the_page_shows(service, page, tmp_path):
    run_shell(at_port(page, service.port), tmp_path, API=f"{service.url}/api/v1")


@pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning", "ignore::dagfit_client.DagfitWarning")
@each(written_in("python"))
def test_the_python_examples_print_what_the_page_shows(service, page, tmp_path):
    run_python(at_port(page, service.port), tmp_path)


@needs_a_shell
@pytest.mark.storage
def test_a_team_goes_from_its_first_key_to_another_database(database_url, tmp_path):
    """Without a Postgres server, a second SQLite file stands in for it."""
    port, url = free_port(), database_url or f"sqlite:///{tmp_path}/other.db"
    text, found = re.subn(r"postgresql://\S+", f"'{url}'", at_port(TEAM, port))
    assert found == 1
    run_shell(text, tmp_path, DAGFIT_PORT=str(port))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def linked_from(page):
    return {(page.parent / file).resolve() for file, _ in LINK.findall(page.read_text())}


@each(PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} - linked_from(README) == set()


def test_every_picture_is_shown():
    pictures = {picture.resolve() for picture in (ROOT / "docs/images").iterdir()}
    assert pictures.difference(*map(linked_from, PAGES)) == set()
