"""The queries that prove a channel map, and then the answer, from a teacher's weights.

Each speaks of one arbitrary position of one arbitrary word, with 1 ≤ n ≤ T + 1, so none grows with T. A query may
assume the claims about earlier nodes, and about the unit, since those are proved before it.

Claims that look back use two rules outside the solver. The solver proves their common premise: each position offers
attention 1 if it is a token at which P holds, and 0 otherwise.

- The sum rule: if a place holds the mean of what the positions so far offer, then it holds #P / n.
- The shift rule: if a place holds what position max(i − k, 0) offers, then it holds whether P held k positions back.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from ...constructions.channels import ChannelMap, Place
from ...constructions.crasp.program import Op, Program
from ...constructions.transformer.model import Transformer
from ..smt import Query, apply, conjunction, real, total
from . import meaning
from .stream import N, Stream
from .wiring import Wiring


class TeacherQueries:
    def __init__(self, program: Program, teacher: Transformer, channel_map: ChannelMap, max_len: int) -> None:
        self._program = program
        self._teacher = teacher
        self._wiring = Wiring(teacher)
        claims = {index: replace(claim, place=self._real(claim.place)) for index, claim in channel_map.claims.items()}
        claims = {**channel_map.hidden, **claims}
        self._claims = {index: claims[index] for index in program.needed() if index in claims}
        self._unit = channel_map.unit and self._real(channel_map.unit)
        self._max_len = max_len

    @property
    def has_claims(self) -> bool:
        return bool(self._claims) or self._unit is not None

    def channels(self) -> Iterator[Query]:
        """One query for each claim that `answer` or a later query may assume, in order."""
        if self._unit is not None:
            lines, stream = self._position()
            yield self._query("unit", lines, _offers(stream, self._unit, None, "(= n 1)"))
        for index, claim in self._claims.items():
            node = self._program.nodes[index]
            lines, stream = self._position()
            self._describe([index, *node.args], index, lines, stream)
            if node.op in meaning.LOOKS_BACK:
                offset = node.value if node.op is Op.PREVIOUS else None
                held = _offers(stream, claim.place, offset, f"(and (> n 1) {meaning.name(node.args[0])})")
            else:
                held = self._held(index, stream)
                stream.define_mlp_writes(self._computed_in(index))
            yield self._query(f"node-{index}", lines, conjunction([held, self._bounded(index)]))

    def answer(self) -> Query:
        lines, stream = self._position()
        output, tensors, last = self._program.output, self._teacher.tensors, self._wiring.last_stage
        self._describe([output], output + 1, lines, stream)
        weights = [(channel, Fraction(weight)) for channel, weight in enumerate(tensors["readout.w"]) if weight]
        score = stream.read(weights, last, Fraction(tensors["readout.b"][0]))
        # What no claim speaks of must come from the weights.
        claimed = self._wiring.writes(claim.place for claim in self._claims.values())
        stream.define_mlp_writes([Place(last, tuple((channel, 1) for channel, _ in weights), 0)], known=claimed)
        return self._query("answer", lines, f"(= (> {score} 0.0) {meaning.name(output)})")

    def _real(self, place: Place) -> Place:
        """Only `ChannelMap.hidden` may name hidden units. Elsewhere, a channel past the width holds nothing."""
        return replace(place, terms=tuple(term for term in place.terms if term[0] < self._teacher.sizes.width))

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
                if not assumed[index] and nodes[index].op not in meaning.LOOKS_BACK:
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


def _offers(stream: Stream, place: Place, offset: int | None, counted: str) -> str:
    """The premise of the shift rule, or without an offset that of the sum rule."""
    offered = stream.offered(place, offset)
    return "false" if offered is None else f"(= {offered} (ite {counted} {N} 0.0))"
