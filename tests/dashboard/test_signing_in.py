import pytest
from playwright.sync_api import expect

from tests.app.commands import dagfit
from tests.app.service import Service
from tests.dashboard.clicks import click, error_beside, go, set_value, shows

pytestmark = pytest.mark.browser


def test_a_key_opens_what_its_scope_allows(visit, tmp_path):
    key = dagfit("keys", "create", "--scope", "read", "--data-dir", tmp_path / "data").strip()
    with Service(tmp_path, None, "--no-worker") as service, visit(service) as page:
        go(page, "/fit")
        set_value(page, "API key", "wrong")
        click(page, "Sign in")
        expect(error_beside(page, "API key")).not_to_be_empty()
        set_value(page, "API key", key)
        click(page, "Sign in")
        shows(page, "This key can only read")
        [cookie] = page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
        assert key not in cookie["value"] + page.evaluate("JSON.stringify(localStorage)")
        click(page, "Sign out")
        shows(page, "This service needs a key.")
        expect(page.get_by_text("Your session has ended")).to_have_count(0)

        set_value(page, "API key", key)
        click(page, "Sign in")
        shows(page, "This key can only read")
        dagfit("keys", "revoke", key, "--data-dir", tmp_path / "data")
        click(page, "Jobs")
        shows(page, "Your session has ended: its key was revoked")
        page.reload()
        shows(page, "Your session has ended: its key was revoked")
