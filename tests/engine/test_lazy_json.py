"""A lazy document is the plain one, however it is cut into parts."""

import json
import random

from hypothesis import given
from hypothesis import strategies as st

from engine.lazy_json import LazyArray, LazyObject, joined, pieces, whole

_DOCUMENTS = st.recursive(
    st.none() | st.integers(-5, 5) | st.text('a"é,', max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('ab"', max_size=2), inner),
    max_leaves=15,
)


def cut_up(value, rng):
    if isinstance(value, dict):
        parts = [{}]
        for name, own in value.items():
            parts += [{}] * (rng.random() < 0.5)
            parts[-1] = parts[-1] | {name: cut_up(own, rng) if rng.random() < 0.7 else own}
        return LazyObject(iter(parts))
    if isinstance(value, list):
        parts = [[]]
        for item in value:
            nested = isinstance(item, dict | list) and rng.random() < 0.7
            parts += [cut_up(item, rng), []] if nested else [[*parts.pop(), item]]
        return LazyArray(iter(parts))
    return value


@given(_DOCUMENTS, st.integers(0, 99))
def test_its_text_and_its_values_are_those_of_the_plain_document(document, seed):
    assert json.loads(b"".join(pieces(cut_up(document, random.Random(seed))))) == document
    assert whole(cut_up(document, random.Random(seed))) == document


def test_a_later_field_sees_what_an_earlier_one_made():
    def document():
        seen = []

        def parts():
            yield {"results": LazyArray(seen.append(n) or [n] for n in range(3))}
            yield {"total": sum(seen)}

        return joined({"model": "m"}, LazyObject(parts()))

    expected = {"model": "m", "results": [0, 1, 2], "total": 3}
    assert json.loads(b"".join(pieces(document()))) == whole(document()) == expected
