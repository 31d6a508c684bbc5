"""The row on whether a model without a mask or positions can see the order of a word."""

import itertools
from dataclasses import replace

from ...constructions.crasp.interpreter import accepts
from ...constructions.crasp.loading import load_program
from ...constructions.crasp.program import Program
from ...constructions.crasp.words import encode
from ...constructions.transformer.exact import exact_readout
from ...constructions.transformer.model import Transformer
from ..certifying import certify
from ..kernel import Obligation, Statement, Verdict, Witness
from ..smt import Query, apply, conjunction
from .finding import UNSTATED, Checked, Finding
from .paper import Paper

Word = tuple[str, ...]

_LONGEST = 4
_SOME_MODEL = Statement("audit.order", "Some model gives the program's answer on every word")
_SAME_SUMS = Statement("audit.sums", "Every sum over the visible positions is the same in both words")


def needs_mask(paper: Paper) -> Finding:
    program = load_program(paper.program)
    report = certify(program, embedding="paper")
    return Finding(
        "needs-mask",
        UNSTATED,
        "No mask and no positions, and the answer is read at the last token. The introduction does say future-masked.",
        Checked("A Definition A.2 model recognises Dyck-1", [_some_model(program, report.teacher)], Verdict.REFUTED),
        [Checked("Add a causal mask and a BOS token; the weights then depend on the longest word", report.obligations)],
        argued="a layer sees other positions only through such sums, so by induction over the layers a position's "
        "stream depends only on its token, and is the same in both words.",
    )


def sums_agree(alphabet: Word, words: tuple[Word, Word], mask: str = "none") -> Obligation:
    """Let the stream at a position depend only on its token. Then so does Σ_j term(x_i, x_j), for any function `term`.

    Each numerator and each denominator of softmax attention is such a sum.
    """
    sums: dict[str, list[str]] = {}
    for word in words:
        streams = [f"x{alphabet.index(token)}" for token in word]
        for i, query in enumerate(streams):
            terms = [apply("term", query, key) for key in (streams if mask == "none" else streams[: i + 1])]
            sums.setdefault(query, []).append(apply("+", "0.0", *terms))
    declared = [f"(declare-const x{index} Stream)" for index in range(len(alphabet))]
    premises = ("(declare-sort Stream 0)", "(declare-fun term (Stream Stream) Real)", *declared)
    goal = conjunction(apply("=", first, other) for first, *others in sums.values() for other in others)
    false_goal = apply("=", next(iter(sums.values()))[0], "0.0")
    return _SAME_SUMS.by_solver([Query("audit-sums", "QF_UFLRA", premises, goal, (false_goal,))])


def _some_model(program: Program, teacher: Transformer) -> Obligation:
    if (words := _anagrams(program)) is None:
        return _SOME_MODEL.unproved(f"no two words of up to {_LONGEST} tokens show that the order matters")
    sums = sums_agree(program.alphabet, words)
    unmasked = Transformer(teacher.alphabet, teacher.tensors, replace(teacher.architecture, mask="none"))
    first, second = (exact_readout(unmasked, encode(word, teacher.alphabet)) for word in words)
    if sums.verdict is not Verdict.PROVED or first != second:
        return _SOME_MODEL.unproved(f"it was not shown that a model treats the two words alike: {sums.evidence}")
    accepted, rejected = ("".join(word) for word in words)
    evidence = (
        f"the interpreter accepts {accepted} and rejects {rejected}, which have the same tokens and the same last one. "
        f"{sums.statement} ({sums.evidence}). Without its mask, our teacher's exact readout is {first} on both"
    )
    return _SOME_MODEL.unproved("", Witness(evidence, rejected))


def _anagrams(program: Program) -> tuple[Word, Word] | None:
    """An accepted and a rejected word that differ only in the order of the tokens before the last."""
    for length in range(2, _LONGEST + 1):
        for word in itertools.product(program.alphabet, repeat=length):
            for start in itertools.permutations(word[:-1]) if accepts(program, word) else ():
                if not accepts(program, other := (*start, word[-1])):
                    return word, other
    return None
