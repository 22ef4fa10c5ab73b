"""Small models with a known truth, for the pages of a version."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.dashboard.clicks import control, go

GRAPH = {"edges": [["Sex", "Saved"], ["Age", "Fare"]]}


def passengers(seed, rows=200, saved_women=0.85):
    chance = np.random.default_rng(seed)
    sex, age = chance.choice(["f", "m"], rows), chance.normal(40, 10, rows).round(1)
    saved = chance.random(rows) < np.where(sex == "f", saved_women, 0.15)
    fare = (2 * age + chance.normal(0, 5, rows)).round(2)
    return pd.DataFrame(
        {"Sex": sex, "Age": age, "Fare": fare, "Saved": np.where(saved, "yes", "no")}
    )


def as_csv(frame):
    return frame.to_csv(index=False)


def open_tab(page, version, tab):
    go(page, f"/models/{version['model']}/{version['version']}/{tab}")


def upload_as(page, label, name, content):
    """Gives the id of the dataset that the field then holds."""
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name=f"Upload a file as “{label}”").click()
    with page.expect_response(lambda answer: answer.request.method == "POST") as stored:
        choosing.value.set_files({"name": name, "mimeType": "text/csv", "buffer": content.encode()})
    expect(control(page, label)).to_have_value(dataset := stored.value.json()["id"])
    return dataset


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)
