"""The rows that show a target."""

from engine.data import Source
from engine.errors import InvalidInput, Notice, counted, quoted
from engine.learn.validation.folds import Subset


def labelled(source: Source, target: str) -> tuple[Source, int, list[Notice]]:
    kept, unlabelled = [], 0
    for batch in source:
        counts, lacking = batch.row_weights > 0, batch.missing(target)
        kept.append(counts & ~lacking)
        unlabelled += int((counts & lacking).sum())
    if not (rows := sum(int(part.sum()) for part in kept)):
        raise InvalidInput(
            "no_usable_rows", f"No row with weight shows {quoted(target)}.", column=target
        )
    message = f"{counted(unlabelled, 'row')} had no {quoted(target)} and took no part."
    notices = [Notice("unlabelled_rows", message, column=target)] if unlabelled else []
    return source if all(part.all() for part in kept) else Subset(source, kept), rows, notices
