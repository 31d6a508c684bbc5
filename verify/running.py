"""`run`: the answers of a program, its teacher or a student, on given words."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..constructions.blocks.paper import PAPER_EMBEDDING
from ..constructions.blocks.sampler import sample_student
from ..constructions.blocks.sizing import student_sizes
from ..constructions.compiler import DEFAULT_MAX_LEN, compile_program
from ..constructions.crasp import interpreter
from ..constructions.crasp.library import BUILTINS
from ..constructions.crasp.loading import load_program
from ..constructions.crasp.program import Program
from ..constructions.crasp.words import Word, encode, join_word, read_words, split_word
from ..constructions.errors import InputError
from ..constructions.inputs import StrPath, brief, require_int
from ..constructions.transformer.forward import readout
from ..constructions.transformer.model import MAX_SIZE, Transformer
from ..constructions.transformer.storage import load_transformer
from .certificate.folder import DOCUMENT, STUDENT, Stored, read_certificate

_VIA = ("program", "teacher", "student")


@dataclass(frozen=True)
class Trace:
    """Values at BOS and after each token: the program's variables and, if a model ran, its readout."""

    tokens: tuple[str, ...]
    variables: dict[str, list[int]]
    readout: list[float] | None


@dataclass(frozen=True)
class Answer:
    word: str
    accepted: bool
    trace: Trace | None = None
    warning: str | None = None  # set if a model's answer is not the program's

    def to_json(self) -> dict[str, Any]:
        shown = {**vars(self), "trace": self.trace and vars(self.trace)}
        return {key: value for key, value in shown.items() if value is not None}


def run(
    source: Program | StrPath,
    words: Iterable[Word] = (),
    *,
    words_file: StrPath | None = None,
    via: str = "program",
    trace: bool = False,
    max_len: int | None = None,
    width: int | None = None,
    layers: int | None = None,
    heads: int | None = None,
    d_k: int | None = None,
    d_ff: int | None = None,
    seed: int = 0,
) -> list[Answer]:
    """Answer for `words`, and then for those in `words_file`. Models run in float64, and nothing is proved.

    `source` is a program or a certificate's folder. A certificate fixes `max_len` and the sizes, and its saved student
    is used if it has one. Otherwise the student is drawn from `seed`.
    """
    if via not in _VIA:
        raise InputError(f"via={brief(via)} must be one of: {', '.join(_VIA)}")
    if isinstance(words, str):
        raise InputError(f"words={brief(words)} must be a list of words; put a single word in brackets")
    sizes = {"width": width, "layers": layers, "heads": heads, "d_k": d_k, "d_ff": d_ff}
    stored = _certificate(source)
    program = stored.subject.program if stored else load_program(source)
    _require_options({**sizes, "max_len": max_len}, stored)

    model = None
    if stored:
        max_len, model = stored.subject.max_len, _stored_model(stored, via, seed)
    elif via != "program":
        max_len = max_len or DEFAULT_MAX_LEN
        model = compile_program(program, max_len).teacher
        if via == "student":
            model = sample_student(PAPER_EMBEDDING, model, student_sizes(model.sizes, **sizes), seed=seed)

    listed = [*words, *(() if words_file is None else read_words(words_file, program.alphabet))]
    tokenised = [_tokens(word, program.alphabet, max_len) for word in listed]
    return [_answer(word, tokens, program, model, trace) for word, tokens in zip(listed, tokenised, strict=True)]


def _certificate(source: Program | StrPath) -> Stored | None:
    """A folder is a certificate, unless it merely shares its name with a built-in."""
    if isinstance(source, Program):
        return None
    path = Path(source)
    is_folder = os.path.isdir(source) and (str(source) not in BUILTINS or os.path.lexists(path / DOCUMENT))  # noqa: PTH112
    return read_certificate(path) if is_folder or path.name == DOCUMENT else None


def _require_options(options: dict[str, int | None], stored: Stored | None) -> None:
    fixed = {**vars(stored.subject.student), "max_len": stored.subject.max_len} if stored else {}
    for name, size in options.items():
        if size is not None and require_int(name, size, 1, MAX_SIZE) != fixed.get(name, size):
            raise InputError(f"{name}={size} differs from the certificate's {fixed[name]}; leave the option out")


def _stored_model(stored: Stored, via: str, seed: int) -> Transformer | None:
    folder, subject, _ = stored
    if via != "student":
        return subject.teacher if via == "teacher" else None
    if os.path.lexists(folder / STUDENT):
        return load_transformer(folder / STUDENT)
    return sample_student(subject.construction, subject.teacher, subject.student, seed=seed)


def _tokens(word: Word, alphabet: Sequence[str], max_len: int | None) -> tuple[str, ...]:
    try:
        tokens = split_word(word, alphabet)
    except InputError as error:
        raise InputError(f"the word {brief(word)}: {error}") from None
    if max_len is not None and len(tokens) > max_len:
        raise InputError(
            f"the word {brief(word)} has {len(tokens):,} tokens, and is longer than T = {max_len:,}; "
            f"it needs a program compiled with --max-len {len(tokens)} or more"
        )
    return tokens


def _answer(word: Word, tokens: tuple[str, ...], program: Program, model: Transformer | None, trace: bool) -> Answer:
    scores = None if model is None else readout(model, encode(tokens, model.alphabet)).tolist()
    expected = interpreter.accepts(program, tokens)
    accepted = expected if scores is None else scores[-1] > 0
    text = word if isinstance(word, str) else join_word(tokens, program.alphabet)
    warning = (
        f"the program {'accepts' if expected else 'rejects'} {brief(text)}, but the model does not: "
        "float64 rounding changed its answer, or its weights are wrong"
    )
    return Answer(
        text,
        accepted,
        Trace(tokens, interpreter.trace(program, tokens), scores) if trace else None,
        None if accepted == expected else warning,
    )
