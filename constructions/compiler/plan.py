"""What the compiler learns about a program before it chooses a layout."""

from collections import Counter

from ..crasp.interpreter import evaluate
from ..crasp.program import COMPARISONS, Op, Program
from ..crasp.words import encode

_MAX_CHOICES = 6  # in a whole comparison, whose proof goes through every case of their conditions


class Plan:
    """Which nodes the output needs, and in which form.

    A count is stored as c / n, or *scaled*. But a sum of choices between numbers, such as a local count, is already an
    affine form of its conditions. A comparison of such counts reads them *whole*, which saves the MLP that scales them.
    """

    def __init__(self, program: Program) -> None:
        nodes = program.nodes
        self.program = program
        self.needed = program.needed()
        self.readers = Counter(arg for index in self.needed for arg in nodes[index].args)
        self.at_bos = [int(values[0]) for values in evaluate(program, encode((), program.alphabet))]
        self.whole: set[int] = set()  # comparisons, and the counts that they read
        self.scaled: set[int] = set()  # a count may be needed in both forms

        choices = self._choices()
        for index in reversed(self.needed):
            node = nodes[index]
            counts = [arg for arg in node.args if not nodes[arg].is_boolean]
            if node.op in COMPARISONS and choices.get(index):
                self.whole.add(index)
            elif node.op in COMPARISONS or index in self.scaled:
                self.scaled.update(counts)
            if index in self.whole:
                self.whole.update(counts)

    def _choices(self) -> dict[int, int]:
        """For each node that can be computed whole, how many choices it sums."""
        nodes, choices = self.program.nodes, dict[int, int]()
        for index in self.needed:
            op, args = nodes[index].op, nodes[index].args
            if op is Op.IF and nodes[args[0]].op is nodes[args[2]].op is Op.NUMBER:
                choices[index] = 1
            elif op in COMPARISONS or op in (Op.NUMBER, Op.SCALE, Op.ADD, Op.SUB):
                total = sum(choices.get(arg, _MAX_CHOICES + 1) for arg in args)
                if total <= _MAX_CHOICES:
                    choices[index] = total
        return choices
