"""Rows ranked by surprise, with the cells to blame."""

import numpy as np
import pyarrow as pa

from engine.data.decoding import as_text, figures
from engine.inference.answers import Answers
from engine.json_text import Json
from engine.model import Model
from engine.questions.options import AnomaliesOptions
from engine.questions.rows.coded_rows import Part, Rows
from engine.questions.rows.per_row import PerRow

_ROUNDING = 1e-9


class Anomalies(PerRow):
    def __init__(self, model: Model, rows: Rows, options: AnomaliesOptions) -> None:
        super().__init__(model, rows, options)
        self._most = min(options.cells, len(model.network.nodes))

    def _blamed(self, part: Part, answers: Answers) -> list[list[Json]]:
        """Each row's most surprising cells, the worst first."""
        batch = part.batch
        found: list[list[Json]] = [[] for _ in range(batch.rows)]
        if not self._most:
            return found
        variables = batch.variables
        positions = {variable.name: at for at, variable in enumerate(variables)}
        # For each row's worst so far: the surprise, column, expected value, and its p or sd.
        worst = np.zeros((4, self._most, batch.rows))
        for each in self._leaving_out.surprises(batch, answers.log_evidence, positions):
            discrete, rows = batch.layout.by_name[each.name].discrete, each.rows
            at = batch.column(each.name)[rows] if discrete else 1
            spread = each.posterior[at, np.arange(len(rows))]
            own = np.stack(
                [each.nats, np.full(len(rows), positions[each.name]), each.expected, spread]
            )
            weakest = worst[0][:, rows].argmin(0)
            worse = each.nats > np.maximum(worst[0, weakest, rows], _ROUNDING)
            worst[:, weakest[worse], rows[worse]] = own[:, worse]
        worst = np.take_along_axis(worst, np.lexsort((worst[1], -worst[0]), 0)[None], 1)
        for row, (cells, places) in enumerate(zip(found, worst.T.tolist(), strict=True)):
            for surprise, column, expected, spread in (place for place in places if place[0]):
                variable = variables[int(column)]
                value = batch.column(variable.name)[row].item()
                cell = {"column": variable.name, "value": value, "expected": expected}
                if states := variable.states:
                    cell |= {"value": states[value], "expected": states[int(expected)]}
                cells.append(
                    cell | {"surprise": surprise, "probability" if states else "sd": spread}
                )
        return found

    def _results(self, part: Part, answers: Answers) -> list[Json]:
        scores = (0.0 - answers.log_evidence).tolist()
        return [
            {"score": score, "cells": cells, "impossible": score == np.inf}
            for score, cells in zip(scores, self._blamed(part, answers), strict=True)
        ]

    def _columns(self, part: Part, answers: Answers) -> dict[str, pa.Array]:
        columns, blamed = (
            {"score": figures(0.0 - answers.log_evidence)},
            self._blamed(part, answers),
        )
        for place in range(self._most):
            cells = [own[place] if place < len(own) else {} for own in blamed]
            for field in ("column", "value", "expected"):
                columns[f"{field}_{place + 1}"] = as_text([cell.get(field) for cell in cells])
            surprises = np.array([cell.get("surprise", np.nan) for cell in cells])
            columns[f"surprise_{place + 1}"] = figures(surprises)
        return columns

    def _summary(self, answered: list[tuple[Part, Answers]], results: list[Json]) -> Json:
        ranking = sorted(range(len(results)), key=lambda row: -results[row]["score"])
        for rank, row in enumerate(ranking, 1):
            results[row]["rank"] = rank
        return {"ranking": ranking}
