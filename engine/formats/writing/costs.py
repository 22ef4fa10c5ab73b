"""What an export costs, from the network's sizes."""

from collections.abc import Sequence
from typing import Literal

from engine.cost import Cost
from engine.cpd.base import CPD
from engine.cpd.sizes import NUMBER_BYTES, array_bytes, label_bytes
from engine.formats.document_size import entry_size
from engine.network import Network
from engine.parts import PART_BYTES
from engine.variables import configurations

RowKeys = Literal["labels", "positions"] | None

_MARKUP_OF_A_NODE, _MARKUP_OF_A_STATE = 200, 20


def preparing_cost(network: Network, max_cells: int) -> Cost:
    """The cost of respelling a network's labels, noting the changes, and expanding compact CPDs."""
    seconds, memory, answer = 0.0, 8.0 * PART_BYTES, 0.0
    for node in network.nodes.values():
        cpd, states = network.cpds[node.name], node.variable.size
        text = entry_size(network, node).text
        seconds += 1.5e-4 + 3e-7 * text + 5e-6 * (states + len(node.parents))
        memory += 4000 + 20 * text + 400 * states + 200 * len(node.parents)
        answer += text + _MARKUP_OF_A_NODE + _MARKUP_OF_A_STATE * states
        if cpd.table is None and (cells := configurations(node.members)) <= max_cells:
            weights = array_bytes(cpd) / 8 / max(states, 1)
            seconds += cells * (1e-7 + 1e-8 * len(node.parents) + 2e-10 * weights)
            memory += 8 * cells
    return Cost(seconds, memory, answer)


def text_cost(cpds: Sequence[CPD], row_keys: RowKeys) -> Cost:
    """The cost of writing the CPDs, which are given as the file spells them."""
    seconds, largest, answer = 0.0, 0, 0.0
    for cpd in cpds:
        rows, labels, numbers = 1, 0.0, array_bytes(cpd) // 8
        if cpd.table:
            rows, numbers = len(cpd.table.p), cpd.table.p.size
            if row_keys == "labels":
                labels = sum(parent.state_bytes / parent.size for parent in cpd.parents)
            elif row_keys == "positions":
                labels = 3 * len(cpd.parents)
        elif form := cpd.linear_gaussian:
            rows, numbers = len(form.parameters), form.parameters.size
            labels = label_bytes(cpd.continuous_parents)
        elif cpd.noisy_or:
            seconds += 5e-8 * len(cpd.parents) ** 2  # It is copied for each parent that is turned.
        seconds, largest = seconds + 2.5e-6 * rows + 8e-7 * numbers, max(largest, numbers)
        answer += rows * labels + NUMBER_BYTES * numbers + sum(v.name_bytes for v in cpd.members)
    return Cost(seconds + 2e-9 * answer, 32 * largest, answer)
