"""Records as a batch of a model's variables: their keys are matched to its nodes."""

from collections.abc import Collection

from engine.data.decoding import AnswerCells
from engine.data.encoder import Encoder, RawColumn
from engine.datasets.records import ArrowRecords, Records
from engine.labels import Matcher
from engine.model import Model


class CodedRecords:
    """skipped: nodes whose cells are not read. weights: a key that holds row weights.

    columns: every key but the weights', as the model spells those that it read.
    unused: the keys that the model has no node for. misfits: cells that are no value of theirs.
    unusable: those of them that the encoder does not tolerate.
    outliers: numbers far outside the range of the training data.
    """

    def __init__(
        self,
        model: Model,
        encoder: Encoder,
        records: Records | ArrowRecords,
        skipped: Collection[str] = (),
        weights: str | None = None,
    ) -> None:
        keys, row_weights = list(records.keys), None
        if weights is not None and records.count:
            at = Matcher([key.strip() for key in keys]).find(weights)
            key = weights if at is None else keys.pop(at)
            column = RawColumn([None]) if at is None else records.columns([key])[key]
            row_weights = encoder.weights(key, column, records.first_row)

        self.unused: list[str] = []
        spellings: dict[str, list[str]] = {}
        names = []
        for key in keys:
            if (variable := model.find(key)) is None:
                self.unused.append(key)
            elif variable.name not in skipped:
                spellings.setdefault(variable.name, []).append(key)
            names.append(variable.name if variable and variable.name in spellings else key)
        self.columns = list(dict.fromkeys(names))

        sole = {name: own[0] for name, own in spellings.items() if len(own) == 1}
        by_key = records.columns(sole.values())
        self._records, self._sole = records, sole
        self._merged: dict[str, Records | ArrowRecords] = {}
        raw = {}
        for name, own in spellings.items():
            if name in sole:
                raw[name] = by_key[sole[name]]
            else:
                self._merged[name], passed_over = records.merged(name, own)
                raw |= self._merged[name].columns([name])
                self.unused += passed_over

        batch, misfitting = encoder.encode(records.count, raw, skipped)
        self.batch = batch if row_weights is None else batch.weighted(row_weights)
        self.misfits = [cell for name in misfitting for cell in encoder.misfits(name, raw[name])]
        self.unusable = [cell for cell in self.misfits if not encoder.tolerates(cell)]
        self.outliers = list(encoder.outliers(raw))

    def sent(self, name: str) -> AnswerCells:
        """One of `columns`, as it was sent."""
        return self._merged.get(name, self._records).cells(self._sole.get(name, name))
