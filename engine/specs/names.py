"""From a name in a fit's options to the node that it means."""

from collections.abc import Iterable

from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.labels import Matcher
from engine.structure.options import Edge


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

    def edges(self, edges: Iterable[Edge], option: str) -> list[Edge]:
        return [(self.find(parent, option), self.find(child, option)) for parent, child in edges]
