"""What a person does on a page, by the words that the page shows."""

import pandas as pd
from playwright.sync_api import expect


def settle(page):
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def go(page, address):
    page.goto("about:blank")
    page.goto(f"/#{address}")
    settle(page)


def click(page, name):
    link, button = (page.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
    link.or_(button).first.click()


def control(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true")


def set_value(page, label, value):
    if (found := control(page, label)).evaluate("found => found.tagName") == "SELECT":
        found.select_option(value)
    else:
        found.fill(value)
        found.blur()


def drop(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(file)


def downloaded(page, button):
    with page.expect_download() as coming:
        click(page, button)
    return pd.read_csv(coming.value.path())


def shows(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def state(page, node, name):
    """A state's bar in the drawn network."""
    return page.get_by_role("button", name=f"{node} = {name}: ")


def error_beside(page, label):
    return control(page, label).locator("..").get_by_role("alert")
