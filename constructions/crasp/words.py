"""Words: how users write them, and the rows of the embedding table that they select."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs import StrPath, brief, read_text

MAX_WORD_FILE_BYTES = 100_000_000

Word = str | Sequence[str]
Rows = NDArray[np.intp]


def split_word(word: Word, alphabet: Sequence[str]) -> tuple[str, ...]:
    """The tokens of a word.

    In a string, spaces separate the tokens. Tokens of one character may stand together, unless they could spell a
    longer token of the alphabet.
    """
    known = set(alphabet)
    if isinstance(word, str):
        letters = {token for token in alphabet if len(token) == 1}
        joinable = letters and not any(len(token) > 1 and letters.issuperset(token) for token in alphabet)

        def is_joined(part: str) -> bool:
            return part not in known and bool(joinable) and (letters == known or letters.issuperset(part))

        word = [token for part in word.split() for token in (part if is_joined(part) else [part])]
    for position, token in enumerate(word, 1):
        if token not in known:
            listed = " ".join(alphabet[:20]) + (" ..." if len(alphabet) > 20 else "")
            remedy = "; separate tokens with spaces" if len(str(token)) > 1 else ""
            raise InputError(f"unknown token {brief(token)} at position {position}: the alphabet is {listed}{remedy}")
    return tuple(word)


def join_word(tokens: Sequence[str], alphabet: Sequence[str]) -> str:
    """Write a word so that `split_word` reads it back."""
    return ("" if all(len(token) == 1 for token in alphabet) else " ").join(tokens)


def encode(word: Word, alphabet: Sequence[str]) -> Rows:
    """The row of BOS, which is the last, and then the row of each token."""
    row = {token: index for index, token in enumerate(alphabet)}
    return np.array([len(alphabet), *(row[token] for token in split_word(word, alphabet))], dtype=np.intp)


def read_words(path: StrPath, alphabet: Sequence[str]) -> list[str]:
    """The words of a file, one a line. A blank line is the empty word, and // starts a comment line."""
    lines = read_text(Path(path), MAX_WORD_FILE_BYTES).split("\n")
    if not lines[-1]:
        lines.pop()
    words = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.startswith("//"):
            try:
                split_word(line, alphabet)
            except InputError as error:
                raise InputError(f"{path}:{number}: {error}") from None
            words.append(line)
    return words
