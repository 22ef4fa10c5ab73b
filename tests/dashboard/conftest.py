"""Pages in Chromium. A console error, or a request to another host, fails the test."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.service import Service

# Some pages wait for a fit, which yields to other tests.
expect.set_options(timeout=1000 * float(os.environ.get("DAGFIT_TEST_PATIENCE", 600)))
# Chromium logs every refusal that the API gives, which the page then shows to its user.
_REFUSAL = tuple(
    f"Failed to load resource: the server responded with a status of {status}"
    for status in ("4", "503", "504")
)


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium")):
        required = os.environ.get("DAGFIT_TEST_REQUIRE_SERVERS")
        (pytest.fail if required else pytest.skip)("needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield (running := playwright.chromium.launch(executable_path=program))
        running.close()


@pytest.fixture(scope="package")
def service(browser, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("dashboard"), None, "--demo") as running:
        yield running


@pytest.fixture(scope="package")
def api(service):
    return service.api


@pytest.fixture
def visit(browser):
    @contextmanager
    def visiting(service, **looks):
        faults = []

        def logged(message):
            from_api = "/api/v1/" in message.location["url"] and message.text.startswith(_REFUSAL)
            if message.type == "error" and not from_api:
                faults.append(message.text)

        def requested(request):
            if not request.url.removeprefix("blob:").startswith(f"{service.url}/"):
                faults.append(request.url)

        with browser.new_context(base_url=service.url, reduced_motion="reduce", **looks) as context:
            context.on("console", logged)
            context.on("request", requested)
            context.on("weberror", lambda error: faults.append(str(error.error)))
            context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            yield context.new_page()
        assert faults == []

    return visiting


@pytest.fixture
def page(visit, service):
    with visit(service) as opened:
        yield opened
