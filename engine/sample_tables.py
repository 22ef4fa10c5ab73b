"""Small made-up tables whose true structure is known, to try each capability on."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from pyarrow import csv

from engine.arrays import Floats

Columns = dict[str, Any]

COURSE_EFFECT = 4.0


class SampleTable(NamedTuple):
    description: str
    rows: int
    draw: Callable[[Generator, int], Columns]
    seed: int = 0

    def csv(self) -> bytes:
        table = pa.table(self.draw(np.random.default_rng(self.seed), self.rows))
        csv.write_csv(table, file := io.BytesIO())
        return file.getvalue()


def _happens(rng: Generator, log_odds: Floats) -> Any:
    return rng.logistic(size=len(log_odds)) < log_odds


def _with_gaps(rng: Generator, values: Floats, share: float) -> pa.Array:
    return pa.array(values, mask=rng.random(len(values)) < share)


def _customers(rng: Generator, rows: int, fibre_price: float) -> Columns:
    plan = rng.choice(["basic", "plus", "fibre"], rows, p=[0.4, 0.35, 0.25])
    yearly = _happens(rng, np.where(plan == "basic", -0.8, 0.4))
    months = np.ceil(rng.gamma(2.5, np.where(yearly, 14, 7)))
    price = np.select([plan == "basic", plan == "plus"], [25, 45], fibre_price)
    bill = price + rng.normal(0, 5, rows)
    complained = _happens(rng, np.where(plan == "fibre", -0.3, -1.4))
    left = _happens(rng, 0.4 + 2.2 * complained - 2 * yearly - 0.05 * months)
    return {
        "Plan": plan,
        "Contract": np.where(yearly, "yearly", "monthly"),
        "Months": _with_gaps(rng, months, 0.04),
        "Bill": bill.round(2),
        "Complained": np.where(complained, "yes", "no"),
        "Left": np.where(left, "yes", "no"),
    }


def _homes(rng: Generator, rows: int) -> Columns:
    district = rng.integers(3, size=rows)
    area = rng.lognormal(np.array([4.1, 4.5, 4.7])[district], 0.3)
    age = rng.uniform(0, 110, rows)
    garden = _happens(rng, np.array([-2.0, 0.5, 2.0])[district])
    # New homes and old ones sell best, which no straight line shows.
    worth = np.array([5.2, 3.6, 2.7])[district] * area**0.95 * (1 + ((age - 55) / 100) ** 2)
    return {
        "District": np.array(["centre", "suburb", "village"])[district],
        "Area": area.round(1),
        "Age": _with_gaps(rng, age.round(), 0.05),
        "Garden": np.where(garden, "yes", "no"),
        "Price": ((worth + 25 * garden) * rng.lognormal(0, 0.08, rows)).round(1),
    }


def _shoppers(rng: Generator, rows: int) -> Columns:
    group = rng.choice(3, rows, p=[0.45, 0.35, 0.2])
    age = rng.normal(np.array([27, 43, 68])[group], 5).clip(18)
    items = rng.gamma(9, np.array([0.8, 3.2, 1.5])[group]).round() + 1
    online = _happens(rng, np.array([1.5, 0.0, -2.0])[group])
    return {
        "Age": _with_gaps(rng, age.round(), 0.08),
        "Items": items,
        "Spent": _with_gaps(rng, (3.5 * items * rng.lognormal(0, 0.2, rows)).round(2), 0.08),
        "Channel": np.where(online, "online", "shop"),
        "Pays": np.where(_happens(rng, np.where(online, 4.0, -0.3)), "card", "cash"),
    }


def _sales(rng: Generator, rows: int) -> Columns:
    busy = np.cumsum(rng.random(rows) < 0.04) % 2
    warmth, sold = np.full(rows, 18.0), np.full(rows, 100.0)
    for day in range(1, rows):
        warmth[day] = 18 + 0.85 * (warmth[day - 1] - 18) + rng.normal(0, 2)
        expected = 14 + 0.5 * sold[day - 1] + 2 * warmth[day - 1] + 25 * busy[day]
        sold[day] = expected + rng.normal(0, 5)
    return {
        "Day": np.datetime64("2024-01-01") + np.arange(rows),
        "Temperature": warmth.round(1),
        "Sold": _with_gaps(rng, sold.round(), 0.05),
    }


def _courses(rng: Generator, rows: int) -> Columns:
    degree = rng.random(rows) < 0.4
    experience = rng.uniform(0, 30, rows)
    course = _happens(rng, -1.6 + 1.3 * degree + 0.07 * experience)
    salary = 30 + 10 * degree + 0.7 * experience + COURSE_EFFECT * course
    return {
        "Degree": np.where(degree, "yes", "no"),
        "Experience": experience.round(1),
        "Course": np.where(course, "yes", "no"),
        "Salary": (salary + rng.normal(0, 4, rows)).round(1),
    }


SAMPLE_TABLES = {
    "customers": SampleTable(
        "Subscribers, and whether each left.", 1000, partial(_customers, fibre_price=70)
    ),
    "customers-later": SampleTable(
        "Later subscribers. Only the bill of the fibre plan has changed.",
        1000,
        partial(_customers, fibre_price=85),
        seed=1,
    ),
    "homes": SampleTable("Homes, and their prices in thousands.", 800, _homes),
    "shoppers": SampleTable("Baskets of three hidden groups of people, with gaps.", 800, _shoppers),
    "sales": SampleTable("Daily sales that follow the weather, with busy spells.", 400, _sales),
    "courses": SampleTable(
        f"Salaries. A course adds {COURSE_EFFECT:g}, but those who take it earn more anyway.",
        1500,
        _courses,
    ),
}
