"""The processor's count of the set bits in a word, which loops over it vectorise."""

from typing import Any

from numba.extending import intrinsic


def _typed(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


popcount = intrinsic(_typed)
