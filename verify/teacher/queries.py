"""The queries that prove a channel map, and then the answer, from a teacher's weights.

Each speaks of one arbitrary position of one arbitrary word, with 1 ≤ n ≤ T + 1, so none grows with T. A query may
assume the claims about earlier nodes, and about the unit, since those are proved before it.

Claims about counts use one rule outside the solver, the sum rule: if a place holds the mean of what each position
adds, and each position adds 1 exactly when it is counted, then the place holds count / n.
"""

from collections.abc import Iterator
from fractions import Fraction

from ...constructions.channels import ChannelMap, Place
from ...constructions.crasp.program import Op, Program
from ...constructions.transformer.model import Transformer
from ..smt import Query, apply, conjunction, real, total
from . import meaning
from .stream import N, Stream, Wiring


class TeacherQueries:
    def __init__(self, program: Program, teacher: Transformer, channel_map: ChannelMap, max_len: int) -> None:
        self._program = program
        self._teacher = teacher
        self._wiring = Wiring(teacher)
        self._claims = {index: channel_map.claims[index] for index in program.needed() if index in channel_map.claims}
        self._unit = channel_map.unit
        self._max_len = max_len

    @property
    def has_claims(self) -> bool:
        return bool(self._claims) or self._unit is not None

    def channels(self) -> Iterator[Query]:
        """One query for each claim that `answer` or a later query may assume, in order."""
        if self._unit is not None:
            lines, stream = self._position()
            yield self._query("unit", lines, _sums(stream, self._unit, "(= n 1)"))
        for index, claim in self._claims.items():
            node = self._program.nodes[index]
            lines, stream = self._position()
            self._describe([index, *node.args], index, lines, stream)
            if node.op is Op.COUNT:
                held = _sums(stream, claim.place, f"(and (> n 1) {meaning.name(node.args[0])})")
            else:
                held = self._held(index, stream)
                stream.define_mlp_writes(self._computed_in(index))
            yield self._query(f"node-{index}", lines, conjunction([held, self._bounded(index)]))

    def answer(self) -> Query:
        lines, stream = self._position()
        output, tensors = self._program.output, self._teacher.tensors
        self._describe([output], output + 1, lines, stream)
        weights = [(channel, Fraction(weight)) for channel, weight in enumerate(tensors["readout.w"]) if weight]
        score = stream.read(weights, 2 * self._teacher.sizes.layers, Fraction(tensors["readout.b"][0]))
        return self._query("answer", lines, f"(= (> {score} 0.0) {meaning.name(output)})")

    def _position(self) -> tuple[list[str], Stream]:
        """`token` is a row of the embedding table. BOS is the last row, and stands at the first position only."""
        bos = len(self._teacher.alphabet)
        lines = [
            "(declare-const n Int)",
            "(declare-const token Int)",
            f"(assert (and (<= 1 n) (<= n {self._max_len + 1}) (<= 0 token) (<= token {bos})))",
            f"(assert (= (= n 1) (= token {bos})))",
        ]
        return lines, Stream(self._wiring, lines)

    def _describe(self, roots: list[int], proved_below: int, lines: list[str], stream: Stream) -> None:
        """Define nodes by their operands, down to those with a proved claim, and assume those claims and the unit."""
        nodes, pending = self._program.nodes, list(roots)
        assumed: dict[int, bool] = {}
        while pending:
            if (index := pending.pop()) not in assumed:
                assumed[index] = index < proved_below and index in self._claims
                if not assumed[index] and nodes[index].op is not Op.COUNT:
                    pending.extend(nodes[index].args)
        for index in sorted(assumed):
            lines.append(meaning.declaration(index, nodes[index]))
            if assumed[index]:
                fact = conjunction([self._held(index, stream), self._bounded(index)])
            else:
                fact = meaning.definition(index, nodes[index], self._teacher.alphabet)
            lines.append(apply("assert", fact))
        if self._unit is not None:
            lines.append(f"(assert (= {stream.place(self._unit)} 1.0))")

    def _computed_in(self, index: int) -> list[Place]:
        """The places whose MLP writes can show that a node is right. Defining fewer is sound, and faster."""
        node = self._program.nodes[index]
        if node.op in (Op.ADD, Op.SUB, Op.SCALE):
            return []
        # A count is an operand plus a write, and that write is missing from its place if the operand's cancels it.
        nodes = [index] if node.is_boolean else [index, *node.args]
        return [self._claims[i].place for i in nodes if i in self._claims]

    def _held(self, index: int, stream: Stream) -> str:
        return apply("=", stream.place(self._claims[index].place), meaning.stored(index, self._program.nodes[index]))

    def _bounded(self, index: int) -> str:
        claim, value = self._claims[index], meaning.stored(index, self._program.nodes[index])
        low, high = total([(claim.low, N)]), total([(claim.high, N)])
        return f"(and (<= {low} {value}) (<= {value} {high}) (=> (= n 1) (= {value} {real(claim.at_bos)})))"

    def _query(self, name: str, lines: list[str], goal: str) -> Query:
        # The premises must admit both BOS and the last position.
        return Query(f"teacher-{name}", "QF_LIRA", tuple(lines), goal, ("(> n 1)", f"(<= n {self._max_len})"))


def _sums(stream: Stream, place: Place, counted: str) -> str:
    """The premise of the sum rule."""
    increment = stream.increment(place)
    return "false" if increment is None else f"(= {increment} (ite {counted} {N} 0.0))"
