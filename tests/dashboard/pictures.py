"""Takes the manual's screenshots, of the models that the guide fits.

Run `PYTHONPATH=client python -m tests.dashboard.pictures`, with `chromium` on the PATH. Names
after it, such as `series`, take only those pictures.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

import dagfit
from dagfit_client import Client, DagfitWarning
from tests.app.service import Service
from tests.dashboard.clicks import click, go, set_value, settle, shows
from tests.dashboard.guide import follow_the_steps
from tests.public_data import ROOT

IMAGES = ROOT / "docs/images"
WINDOW = {"width": 1000, "height": 760}
WIDE_WINDOW = {"width": 1280, "height": 880}
NARROW_WINDOW = {"width": 620, "height": 760}
PATIENCE = 120_000

COURSE = [["Course", "Salary"]] + [
    [cause, effect] for cause in ("Degree", "Experience") for effect in ("Course", "Salary")
]
SPELLS = {
    "nodes": [{"name": "Spell", "states": ["1", "2"], "latent": True}],
    "edges": [["Spell", "Sold"]],
    "lagged_edges": [
        ["Spell", "Spell", 1],
        ["Sold", "Sold", 1],
        ["Temperature", "Sold", 1],
        ["Temperature", "Temperature", 1],
    ],
}


def open_tab(page, version, tab, **query):
    go(page, f"/models/{version.model}/{version.version}/{tab}?{urlencode(query)}")


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def save(page, name, *parts, margin=12):
    """The smallest rectangle around `parts`."""
    for part in parts:
        expect(part).to_be_visible()
    settle(page)
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)  # Charts and graphs fit themselves to their place.
    page.evaluate("scrollTo(0, 0)")
    boxes = [part.bounding_box() for part in parts]
    left, top = (min(box[side] for box in boxes) - margin for side in "xy")
    right = max(box["x"] + box["width"] for box in boxes) + margin
    bottom = max(box["y"] + box["height"] for box in boxes) + margin
    clip = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    page.screenshot(path=IMAGES / f"{name}.png", clip=clip, full_page=True)


def network(page, client):
    page.set_viewport_size({"width": 1400, "height": 860})  # So that the whole table fits.
    follow_the_steps(page)
    save(page, "evidence", page.locator(".network"), margin=0)


def overview(page, client):
    page.set_viewport_size({"width": 1120, "height": 700})
    edges = [["Plan", child] for child in ("Bill", "Contract", "Complained")]
    edges += [["Contract", "Left"], ["Complained", "Left"]]
    table = client.store_sample_table("customers")
    version = client.fit("customers", table, "bayesian", graph={"edges": edges})
    open_tab(page, version, "network", evidence='{"Left": "yes"}', node="Complained")
    shows(page, "43.4%")
    save(page, "dashboard", page.locator("body"), margin=0)


def discovery(page, client):
    page.set_viewport_size(WIDE_WINDOW)
    table = client.store_sample_table("customers")
    version = client.fit("discovered", table, "structure", bootstrap=20)
    open_tab(page, version, "network")
    expect(page.locator(".node")).to_have_count(6)
    save(page, "discovered", *page.locator(".node").all(), margin=24)
    page.set_viewport_size(NARROW_WINDOW)
    open_tab(page, version, "fit")
    save(page, "edge-confidence", card(page, "Confidence in edges"))


def table(page, client):
    homes = dagfit.sample_table("homes")
    version = client.fit("homes", homes[:600], "joint")
    held_out = client.upload(homes[600:], name="held-out homes").id
    open_tab(page, version, "validation", dataset=held_out, target="Price")
    save(page, "predicted-prices", card(page, "Predicted against observed"))
    open_tab(page, version, "samples")
    set_value(page, "Real rows", held_out)
    click(page, "Compare")
    save(page, "fidelity", page.locator(".overlays"))


def series(page, client):
    sales = client.store_sample_table("sales")
    automatic = client.fit("sales", sales, "joint", time="Day")
    switching = client.fit("spells", sales, "em", time="Day", graph=SPELLS)
    for name, version, history in ("forecast", automatic, 100), ("regimes", switching, 300):
        open_tab(page, version, "series", node="Sold", ahead=14, history=history)
        save(page, name, page.locator("figure").first)


def effect(page, client):
    courses = client.store_sample_table("courses")
    version = client.fit("courses", courses, "bayesian", graph={"edges": COURSE})
    open_tab(page, version, "causes", treatment="Course", outcome="Salary", dataset=courses.id)
    report = card(page, "Effect")
    save(page, "effect", report.locator(".verdict"), report.locator(".halves").last)


def team(page, service):
    """The last, since it gives the service a key."""
    command = [Path(sys.executable).with_name("dagfit"), "keys", "create", "--scope", "admin"]
    command += ["--name", "releases", "--data-dir", service.folder / "data"]
    key = subprocess.check_output(command, text=True).strip()
    page.set_extra_http_headers({"Authorization": f"Bearer {key}"})
    with Client(service.url, key) as client:
        old, new = map(client.store_sample_table, ["customers", "customers-later"])
        (first := client.fit("billing", old, "structure")).set_alias("production")
        (second := first.refit(new)).set_alias("production", expected=1)
    open_tab(page, first, "drift", dataset=new.id)
    shows(page, "These rows have drifted")
    save(page, "drift", page.locator(".rankings"))
    open_tab(page, second, "versions")
    shows(page, "Moved from version 1 to 2")
    save(page, "aliases", card(page, "Aliases"))


def main(wanted):
    warnings.simplefilter("ignore", DagfitWarning)
    expect.set_options(timeout=PATIENCE)
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder)) as service,
        Client(service.url) as client,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(base_url=service.url, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE)
        for take in (network, overview, discovery, table, series, effect, team):
            if not wanted or take.__name__ in wanted:
                page.set_viewport_size(WINDOW)
                take(page, service if take is team else client)


if __name__ == "__main__":
    main(sys.argv[1:])
