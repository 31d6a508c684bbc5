"""What a certificate is about, and the figures that follow from it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ...constructions.blocks.construction import Construction, named_sizes
from ...constructions.blocks.paper import PAPER_EMBEDDING
from ...constructions.blocks.sampler import weight_set
from ...constructions.blocks.sizing import require_fit
from ...constructions.channels import ChannelMap
from ...constructions.crasp.program import Program
from ...constructions.errors import InputError
from ...constructions.inputs import require_int
from ...constructions.transformer.architecture import PLAIN
from ...constructions.transformer.model import MAX_SIZE, Sizes, Transformer
from ...symbolic.baselines import counting_depth, paper_width, printed_count
from ...symbolic.count import count_pinned, substitute
from ...symbolic.samples import MAX_Q, accuracy, sample_bound


@dataclass(frozen=True)
class Subject:
    """Everything that a proof is about. The channel map and the construction are untrusted."""

    program: Program
    teacher: Transformer
    channel_map: ChannelMap
    construction: Construction
    student: Sizes
    max_len: int
    eps: float
    delta: float
    q: int

    def __post_init__(self) -> None:
        require_int("max_len", self.max_len, 1, MAX_SIZE)
        require_int("q", self.q, 1, MAX_Q)
        if replace(self.teacher.architecture, offsets=()) != PLAIN or self.teacher.sizes.d_v:
            raise InputError("the teacher must have a causal mask, the scale 1/√d_k, no norm, and d_v = d_k")
        require_fit(self.teacher.sizes, self.student)
        accuracy(self.eps, self.delta)

    def settings(self) -> dict[str, Any]:
        return {
            "student": self.student.given(),
            "max_len": self.max_len,
            "eps": self.eps,
            "delta": self.delta,
            "q": self.q,
        }


@dataclass(frozen=True)
class Bound:
    """A number of pinned weights, M, and the number of samples, N, that it gives."""

    pinned: int
    samples: int


@dataclass(frozen=True)
class Figures:
    weight_set: tuple[float, ...]
    formula: str  # M in the student's sizes
    bound: Bound
    baselines: dict[str, Bound | None]  # None where the student is too small for the baseline's teacher


def derive_figures(subject: Subject) -> Figures:
    """Count the subject's own construction. The teacher's weights must be finite."""
    program, teacher, student = subject.program, subject.teacher.sizes, subject.student
    tokens, width = len(program.alphabet), paper_width(program)

    rows = tokens + 1 + subject.teacher.period

    def bound(pinned: int) -> Bound:
        return Bound(pinned, sample_bound(pinned, subject.q, subject.eps, subject.delta))

    formula = substitute(count_pinned(subject.construction), {**named_sizes(teacher, "_star"), "V": rows})
    baselines = {
        "paper": printed_count(width, program.operations, student),
        "counting_depth": printed_count(width, counting_depth(program), student),
        "theorem_b1": printed_count(max(teacher.width, teacher.d_ff), teacher.layers, student),
        "all_parameters": student.parameters(tokens, subject.teacher.period),
    }
    return Figures(
        weight_set(subject.construction, subject.teacher),
        str(formula),
        bound(int(substitute(formula, named_sizes(student)))),
        {name: None if pinned is None else bound(pinned) for name, pinned in baselines.items()},
    )


STATED_KEYS = ("arithmetic", "embedding", "preserves", "teacher", "pinned", "samples", "paper", "weight_set")


def stated_figures(subject: Subject, figures: Figures) -> dict[str, Any]:
    """The results that a certificate states, under `STATED_KEYS`. `check` derives each again."""
    teacher, paper = subject.teacher, figures.baselines["paper"]
    return {
        "arithmetic": "real",
        "embedding": "paper" if replace(subject.construction, name="paper") == PAPER_EMBEDDING else "custom",
        "preserves": "stream",
        "teacher": {"layers": teacher.sizes.layers, "width": teacher.sizes.width, "parameters": teacher.parameters},
        **asdict(figures.bound),
        "paper": paper and asdict(paper),
        "weight_set": list(figures.weight_set),
    }
