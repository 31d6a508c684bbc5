"""Whole blocks as terms, so that one query covers every size.

Read a block as one matrix for each head, padded with zeros to infinite size; a bias as that row at every position;
and a gain as a diagonal matrix. Blocks then form a vector space with one zero for every shape, the empty ones too. The
solver is told that blocks are real numbers, of which it may use sums, rational multiples and equality alone. That is
sound: a linear map that keeps a query's finitely many different blocks apart turns a counterexample in blocks into one
in numbers. Every other operation is an uninterpreted function.

The premises are instances of four laws, without quantifiers, so the solver can also answer `sat`:

- scalars add and multiply: s·x + r·x = (s + r)·x, and s·(r·x) = (s·r)·x;
- `times` is linear in each argument;
- the functions in LINEAR are linear;
- relu(c·x) = c·relu(x) and rsqrt(c·x) = rsqrt(x)/√c for c > 0, and both take 0 to 0.

Each term carries a guess at its expansion, which only chooses the instances. Each instance is true whatever the guess.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ..smt import Query, apply, conjunction, disjunction, total
from .scalars import ONE, Factor, Scalar, Scalars
from .scalars import ZERO as NOUGHT

LINEAR = ("transpose", "diagonal", "sum_teacher_heads", "sum_extra_heads")
# softmax has the mask in it, and rsqrt takes each positive entry x to 1/√x and the others to 0.
FUNCTIONS = {"times": 2, "scale": 2, **dict.fromkeys((*LINEAR, "relu", "rsqrt", "softmax"), 1)}

_MAX_TERMS = 12  # a longer sum is multiplied as a whole

Expansion = tuple[tuple[int, Scalar], ...]  # Σ scalar · atom, in the order of the atoms' numbers


class Term(NamedTuple):
    text: str
    expansion: Expansion


ZERO = Term("0.0", ())
Blocks = Sequence[Term]


class Algebra:
    """Builds the terms of one query. It names them itself, so two different blocks never share a name."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars = scalars
        self._inputs = [ZERO.text]
        self._lines: dict[str, None] = {}
        self._constants: dict[object, Term] = {}
        self._defined: dict[str, str] = {}
        self._steps: dict[str, None] = {}
        self._atoms: list[str] = []
        self._numbers: dict[object, int] = {}

    def fresh(self, label: str) -> Term:
        """A block about which nothing is known."""
        name = f"{label}_{len(self._lines)}"
        self._lines[f"(declare-const {name} Real)"] = None
        self._inputs.append(name)
        return Term(name, self._atom(name, name))

    def constant(self, label: str, size: object = None) -> Term:
        """One block for each label and size, about which nothing else is known."""
        if (label, size) not in self._constants:
            self._constants[label, size] = self.fresh(label)
        return self._constants[label, size]

    def plus(self, *terms: Term) -> Term:
        terms = tuple(term for term in terms if term != ZERO)
        if len(terms) < 2:
            return terms[0] if terms else ZERO
        text = self._define("sum", apply("+", *(term.text for term in terms)))
        return Term(text, self._collected(item for term in terms for item in term.expansion))

    def scale(self, scalar: Scalar, term: Term) -> Term:
        if scalar == ONE:
            return term
        scaled = [(atom, self.scalars.times(scalar, factor)) for atom, factor in term.expansion]
        self._expect(term, term.expansion)
        self._law(_scaled(scalar, self._sum(term.expansion)), scaled)
        return Term(self._define("scaled", _scaled(scalar, term.text)), self._collected(scaled))

    def times(self, a: Term, b: Term) -> Term:
        left, right = self._short(a), self._short(b)
        self._expect(a, left)
        self._expect(b, right)
        products = [
            (atom, self.scalars.times(s, r))
            for x, s in left
            for y, r in right
            for atom, _ in self._atom(("times", x, y), apply("times", self._atoms[x], self._atoms[y]))
        ]
        self._law(apply("times", self._sum(left), self._sum(right)), products)
        return Term(self._define("product", apply("times", a.text, b.text)), self._collected(products))

    def call(self, function: str, term: Term) -> Term:
        text = self._define(function, apply(function, term.text))
        if function == "softmax":
            self._expect(term, term.expansion)
            return Term(text, self._atom((function, term.expansion), text))
        if function in LINEAR or not term.expansion:
            inner = self._short(term)
            image = [(self._atom((function, x), apply(function, self._atoms[x]))[0][0], s) for x, s in inner]
        else:
            inner, size = term.expansion, self.scalars.magnitude(term.expansion[0][1])
            unit = tuple((x, self.scalars.over(s, size)) for x, s in inner)
            ((atom, _),) = self._atom((function, unit), apply(function, self._sum(unit)))
            image = [(atom, size if function == "relu" else self.scalars.over(ONE, self.scalars.root(size)))]
        self._expect(term, inner)
        self._law(apply(function, self._sum(inner)), image)
        return Term(text, self._collected(image))

    def dot(self, row: Blocks, column: Blocks) -> Term:
        return self.plus(*(self.times(a, b) for a, b in zip(row, column, strict=True)))

    def product(self, row: Blocks, matrix: Sequence[Blocks]) -> list[Term]:
        return [self.dot(row, column) for column in zip(*matrix, strict=True)]

    def query(self, name: str, goal: str, false_goals: Sequence[str] = ()) -> Query:
        """A wrong law tends to force unrelated blocks to be equal, so that is always part of the false goal."""
        declared = [f"(declare-fun {name} ({' '.join(['Real'] * arity)}) Real)" for name, arity in FUNCTIONS.items()]
        declared += [f"(declare-const {factor.name} Real)" for factor in self.scalars.factors]
        collapse = disjunction(f"(distinct {block} {i}.0)" for i, block in enumerate(self._inputs))
        goal = conjunction([*self._steps, goal])
        return Query(name, "QF_UFLRA", (*declared, *self._lines), goal, (disjunction([collapse, *false_goals]),))

    def _define(self, label: str, text: str) -> str:
        if text not in self._defined:
            self._defined[text] = name = f"{label}_{len(self._lines)}"
            self._lines[f"(declare-const {name} Real) (assert (= {name} {text}))"] = None
        return self._defined[text]

    def _atom(self, key: object, text: str) -> Expansion:
        """The expansion of a term that is not taken apart. Terms with one key are guessed to be equal."""
        if key not in self._numbers:
            self._numbers[key] = len(self._atoms)
            self._atoms.append(self._define("atom", text) if "(" in text else text)
        return ((self._numbers[key], ONE),)

    def _short(self, term: Term) -> Expansion:
        return term.expansion if len(term.expansion) <= _MAX_TERMS else self._atom(term.expansion, term.text)

    def _sum(self, items: Iterable[tuple[int, Scalar]]) -> str:
        return total((1, _scaled(scalar, self._atoms[atom])) for atom, scalar in items)

    def _expect(self, term: Term, expansion: Expansion) -> None:
        """Make a guess one more goal. That only asks for more, and it saves the solver the search for it."""
        if term.text != (expanded := self._sum(expansion)):
            self._steps[f"(= {term.text} {expanded})"] = None

    def _law(self, left: str, right: Iterable[tuple[int, Scalar]]) -> None:
        if (expanded := self._sum(right)) != self._defined.get(left):
            self._lines[f"(assert (= {left} {expanded}))"] = None

    def _collected(self, items: Iterable[tuple[int, Scalar]]) -> Expansion:
        found: dict[int, Scalar] = {}
        for atom, scalar in items:
            earlier = found.get(atom, NOUGHT)
            found[atom] = self.scalars.plus(earlier, scalar)
            if earlier != NOUGHT and (isinstance(earlier, Factor) or isinstance(scalar, Factor)):
                self._law(self._sum([(atom, earlier), (atom, scalar)]), [(atom, found[atom])])
        return tuple((atom, found[atom]) for atom in sorted(found) if found[atom] != NOUGHT)


def _scaled(scalar: Scalar, block: str) -> str:
    return total([(scalar, block)]) if isinstance(scalar, Fraction) else apply("scale", scalar.name, block)
