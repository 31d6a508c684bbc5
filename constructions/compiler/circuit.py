"""The compiler's intermediate form: channels that are each written once, and affine forms over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

Number = int | Fraction


@dataclass(frozen=True)
class Form:
    """constant + Σ coefficient · channel. Forms cost nothing: they fold into the weights that read them."""

    terms: tuple[tuple[int, Number], ...] = ()
    constant: Number = 0

    @staticmethod
    def total(forms: Iterable["Form"]) -> "Form":
        terms: dict[int, Number] = {}
        constant: Number = 0
        for form in forms:
            constant += form.constant
            for channel, coefficient in form.terms:
                terms[channel] = terms.get(channel, 0) + coefficient
        return Form(tuple(sorted(term for term in terms.items() if term[1])), constant)

    def __add__(self, other: "Form | Number") -> "Form":
        return Form.total([self, other if isinstance(other, Form) else Form(constant=other)])

    def __mul__(self, factor: Number) -> "Form":
        return Form(tuple((channel, factor * c) for channel, c in self.terms if factor), factor * self.constant)

    def __neg__(self) -> "Form":
        return self * -1

    def __sub__(self, other: "Form | Number") -> "Form":
        return self + -other


ZERO, ONE = Form(), Form(constant=1)


@dataclass(frozen=True)
class Flag:
    """Written by the embedding: 1 in these rows, and 0 in the others."""

    rows: frozenset[int]


@dataclass(frozen=True)
class Mean:
    """Written by attention: the mean, over the positions so far, of a form without a constant."""

    form: Form


@dataclass(frozen=True)
class Relus:
    """Written by an MLP: Σ sign · relu(form), with one hidden unit for each term."""

    units: tuple[tuple[int, Form], ...]


Writer = Flag | Mean | Relus


class Channel(NamedTuple):
    writer: Writer
    stage: int
    name: str


class Circuit:
    """Gives each distinct writer one channel, at the earliest stage at which its inputs are ready."""

    def __init__(self) -> None:
        self.channels: list[Channel] = []
        self._written: dict[Writer, Form] = {}

    def __contains__(self, writer: Writer) -> bool:
        return writer in self._written

    def write(self, writer: Writer, name: str) -> Form:
        if writer not in self._written:
            self._written[writer] = Form(((len(self.channels), 1),))
            self.channels.append(Channel(writer, self._earliest(writer), name))
        return self._written[writer]

    def ready(self, form: Form) -> int:
        """The first stage at which the form can be read."""
        return max((self.channels[channel].stage for channel, _ in form.terms), default=0)

    def _earliest(self, writer: Writer) -> int:
        match writer:
            case Flag():
                return 0
            case Mean(form):
                return (self.ready(form) + 1) // 2 * 2 + 1
            case Relus(units):
                return max(self.ready(form) for _, form in units) // 2 * 2 + 2
