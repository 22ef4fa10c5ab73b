"""From a name in a fit's options to the node that it means."""

from collections.abc import Iterable

from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.labels import Matcher
from engine.structure.options import Edge
from engine.variables import lagged_name


class Names:
    """Finds the node that a constraint or an experiment names."""

    def __init__(self, names: list[str], dataset: Dataset, notices: list[Notice]) -> None:
        self.names, self._dataset, self._notices = names, dataset, notices
        self.matcher = Matcher(names)

    def find(self, name: str, option: str) -> str:
        at = self.matcher.exact(name)
        if at is None and self._dataset.matcher.exact(name) is not None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, a column that takes no part in the fit: it "
                "is ignored, excluded or put to another use. Remove the name, or put an ignored "
                "column back with `include`.",
                column=name,
                option=option,
            )
        if at is None and (at := self.matcher.loose(name)) is not None:
            message = f"{quoted(name)} is the node {quoted(self.names[at])}."
            notice = Notice("case_matched", message, node=self.names[at])
            if notice not in self._notices:
                self._notices.append(notice)
        if at is None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, which is not one of the fit's variables. "
                + suggestion(name, self.names),
                node=name,
                option=option,
            )
        return self.names[at]

    def each(self, names: Iterable[str], option: str) -> list[str]:
        return [self.find(name, option) for name in names]

    def edges(self, edges: Iterable[Edge | tuple[str, str, int]], option: str) -> list[Edge]:
        """A lagged parent gets its own name."""
        found = []
        for parent, child, *lags in edges:
            name = lagged_name(self.find(parent, option), int(lags[0]) if lags else 0)
            if self.matcher.exact(name) is None:
                message = (
                    f"`{option}` has the parent {quoted(name)}, so it needs `time`, and a "
                    "`max_lag` that reaches it."
                )
                raise InvalidInput("unknown_node", message, node=parent, option="max_lag")
            found.append((name, self.find(child, option)))
        return found
