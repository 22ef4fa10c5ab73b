"""Records as a batch of a model's variables: their keys are matched to its nodes."""

from collections.abc import Collection, Iterable

from engine.data.encoder import Encoder, RawCell, RawColumn
from engine.datasets.records import TOO_FEW_ROWS_TO_REPEAT, ArrowRecords, Records
from engine.labels import Matcher
from engine.model import Model


class MatchedKeys:
    """skipped: nodes whose cells are not read. weights: a key that holds row weights.

    spellings: by node, the keys that name it. unused: those that the model has no node for.
    columns: every key but the weights', as the model spells those that it reads.
    """

    def __init__(
        self,
        model: Model,
        keys: Iterable[str],
        skipped: Collection[str] = (),
        weights: str | None = None,
        placing: Collection[str] = (),
    ) -> None:
        """placing: the columns of time and sequence, which are no spellings of a node."""
        keys, self.skipped, self.weights = list(keys), skipped, weights
        if weights is not None:
            at = Matcher([key.strip() for key in keys]).find(weights)
            self.weights = weights if at is None else keys.pop(at)
        self.unused: list[str] = []
        self.spellings: dict[str, list[str]] = {}
        names = []
        for key in keys:
            variable = None if key.strip() in placing else model.find(key)
            if variable is None:
                self.unused.append(key)
            elif variable.name not in skipped:
                self.spellings.setdefault(variable.name, []).append(key)
            names.append(variable.name if variable and variable.name in self.spellings else key)
        self.columns = list(dict.fromkeys(names))


class CodedRecords:
    """keys: those of the whole list that `records` are some of.

    passed_over: spellings that gave way to another in their row.
    misfits: cells that are no value of their variable.
    outliers: numbers far outside the range of the training data.
    """

    def __init__(
        self, encoder: Encoder, records: Records | ArrowRecords, keys: MatchedKeys
    ) -> None:
        self._encoder, row_weights = encoder, None
        if (key := keys.weights) is not None and records.count:
            column = (
                records.columns([key], [key])[key] if key in records.keys else RawColumn([None])
            )
            row_weights = encoder.weights(key, column, records.first_row)

        sole = {name: own[0] for name, own in keys.spellings.items() if len(own) == 1}
        many = records.count > TOO_FEW_ROWS_TO_REPEAT
        numeric = {key for name, key in sole.items() if many and encoder.needs_only_numbers(name)}
        by_key = records.columns(sole.values(), numeric)
        self.passed_over: list[str] = []
        raw = {}
        for name, own in keys.spellings.items():
            if name in sole:
                raw[name] = by_key[sole[name]]
            else:
                merged, passed_over = records.merged(name, own)
                raw |= merged.columns([name])
                self.passed_over += passed_over

        batch, misfitting = encoder.encode(records.count, raw, keys.skipped)
        self.batch = batch if row_weights is None else batch.weighted(row_weights)
        self.misfits = [own for n in misfitting for own in encoder.marked_misfits(n, raw[n])]
        self.outliers = encoder.marked_outliers(raw)

    def first_unusable(self) -> RawCell | None:
        """Among the misfits that the encoder does not tolerate."""
        tolerates = self._encoder.tolerates
        firsts = (next((c for c in own.cells() if not tolerates(c)), None) for own in self.misfits)
        return min(filter(None, firsts), key=lambda cell: cell.row, default=None)
