"""A numeric test of a one-layer construction file, written from the format's description. It imports no narrowproof.

A pattern is the file as `tomllib` reads it. An entry such as "teacher - A" is evaluated by Python, on matrices.
"""

import functools
import math
import re

import numpy as np

TOLERANCE = 1e-8
POSITIONS = 3
SHAPES = {
    "W_Q": ("d", "d_k"),
    "W_K": ("d", "d_k"),
    "W_V": ("d", "d_v"),
    "W_O": ("d_v", "d"),
    "W_1": ("d", "d_ff"),
    "b_1": (None, "d_ff"),
    "W_2": ("d_ff", "d"),
    "b_2": (None, "d"),
    "g_1": (None, "d"),
    "g_2": (None, "d"),
}
OF_A_HEAD = ("W_Q", "W_K", "W_V", "W_O")


@functools.cache
def compiled(text):
    return compile(text, "<pattern>", "eval")


def evaluate(text, names):
    return eval(compiled(str(text)), {"sqrt": math.sqrt}, names)


def has_own_values(pattern):
    return pattern["architecture"].get("separate_values", False)


def has_gains(pattern):
    return pattern["architecture"].get("gains", False) or bool({"g_1", "g_2"} & set(pattern["weights"]))


def cut(pattern, axis):
    """The sizes of an axis's blocks, as formulas."""
    if axis is None:
        return ["1"]
    axis = "d_k" if axis == "d_v" and not has_own_values(pattern) else axis
    return pattern["blocks"].get(axis, [f"{axis}_star", f"{axis} - {axis}_star"])


def draw_sizes(pattern, rng):
    """Sizes that the file admits, or None if many tries find none."""
    for _ in range(4000):
        sizes = {}
        for axis in ("d", "d_k", "d_v", "d_ff", "h"):
            star = sizes[f"{axis}_star"] = rng.choice([1, 2, 2, 3, 3, 4])
            sizes[axis] = rng.choice([star, star + 1, star + 1, star + 2, 2 * star, 4 * star])
            if axis in pattern["blocks"]:
                sizes[axis] = sum(evaluate(size, sizes) for size in pattern["blocks"][axis])
        if not has_own_values(pattern):
            sizes["d_v"], sizes["d_v_star"] = sizes["d_k"], sizes["d_k_star"]
        if "extra_heads" not in pattern:
            sizes["h"] = sizes["h_star"]
        if all(evaluate(assumption, sizes) for assumption in pattern["assume"]):
            return sizes
    return None


def assemble(pattern, rows, axes, teacher, sizes, named, random):
    """One matrix from its blocks. `named` keeps the named blocks that were drawn."""
    heights, widths = ([evaluate(size, sizes) for size in cut(pattern, axis)] for axis in axes)

    def block(entry, shape):
        if entry in ("free", "zero"):
            return random(shape) * (entry == "free")
        for name in re.findall(r"\b[A-Z]\d?\b", entry):
            named.setdefault(name, random(shape))
        return evaluate(entry, {**sizes, **named, "teacher": teacher})

    rows = [["free"] * len(widths)] * len(heights) if rows is None else [rows] if axes[0] is None else rows
    lines = [
        [block(entry, (m, n)) for entry, n in zip(row, widths, strict=True)]
        for row, m in zip(rows, heights, strict=True)
    ]
    return np.concatenate([np.concatenate(line, axis=1) for line in lines])


def layer(x, heads, rest, architecture, eps):
    def norm(x, gain):
        if architecture.get("norm", "none") == "none":
            return x
        if architecture["norm"] == "layer":
            x = x - x.mean(axis=1, keepdims=True)
        square = (x**2).mean(axis=1, keepdims=True) + eps
        return x / np.sqrt(np.where(square > 1e-24, square, np.inf)) * rest.get(gain, 1)

    normed = norm(x, "g_1")
    for head in heads:
        scores = (normed @ head["W_Q"]) @ (normed @ head["W_K"]).T
        if architecture.get("scale", "sqrt_dk") == "sqrt_dk":
            scores = scores / math.sqrt(head["W_Q"].shape[1])
        if architecture.get("mask", "causal") == "causal":
            scores = np.where(np.tri(len(x)) > 0, scores, -np.inf)
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        x = x + shares / shares.sum(axis=1, keepdims=True) @ normed @ head["W_V"] @ head["W_O"]
    return x + np.maximum(norm(x, "g_2") @ rest["W_1"] + rest["b_1"], 0) @ rest["W_2"] + rest["b_2"]


def gap(pattern, sizes, generator):
    """The `miss` of one random teacher and student."""
    architecture, others = pattern["architecture"], [name for name in SHAPES if name not in OF_A_HEAD]
    others = others if has_gains(pattern) else others[:-2]

    def random(shape):
        return generator.uniform(-1, 1, shape)

    def of_teacher(names):
        shapes = {name: [sizes[f"{axis}_star"] if axis else 1 for axis in SHAPES[name]] for name in names}
        return {
            name: random(shape) * (name not in pattern["teacher"].get("zero", [])) for name, shape in shapes.items()
        }

    def of_student(table, teacher, names):
        named = {}
        return {
            n: assemble(pattern, pattern[table].get(n), SHAPES[n], teacher.get(n), sizes, named, random) for n in names
        }

    heads, rest = [of_teacher(OF_A_HEAD) for _ in range(sizes["h_star"])], of_teacher(others)
    our_heads = [of_student("weights", head, OF_A_HEAD) for head in heads]
    our_heads += [of_student("extra_heads", {}, OF_A_HEAD) for _ in range(sizes["h"] - sizes["h_star"])]
    eps = architecture.get("eps", 0)
    eps = generator.uniform(0.01, 1) if eps == "any" else eps
    our_eps = evaluate(architecture.get("student_eps", "eps_star"), {**sizes, "eps_star": eps})

    before = pattern["stream"]["before"]
    x = random((POSITIONS, sizes["d_star"])) * generator.choice([1, 1, 0.01])
    ours = np.concatenate([assemble(pattern, before, (None, "d"), row[None], sizes, {}, random) for row in x])
    ours = layer(ours, our_heads, of_student("weights", rest, others), architecture, our_eps)
    theirs = layer(x, heads, rest, architecture, eps) if pattern["reference"] == "teacher" else x

    return miss(pattern, "after", sizes, ours, theirs)


def miss(pattern, side, sizes, ours, theirs):
    """How far the student's stream is from `before` or `after`, relative to the teacher's."""
    blocks = np.split(ours, np.cumsum([evaluate(size, sizes) for size in cut(pattern, "d")])[:-1], axis=1)
    pairs = list(zip(pattern["stream"][side], blocks, strict=True))
    names = {**sizes, "teacher": theirs, "zero": 0} | {entry: block for entry, block in pairs if entry.isupper()}
    gaps = [abs(block - evaluate(entry, names)).max(initial=0) for entry, block in pairs if entry != "free"]
    return max(gaps) / max(1, abs(theirs).max())


def holds(pattern, rng, trials):
    """Whether no trial breaks the claim. None if no admitted sizes are found."""
    generator = np.random.default_rng(rng.getrandbits(32))
    for trial in range(trials):
        if (sizes := draw_sizes(pattern, rng)) is None:
            return True if trial else None
        if not gap(pattern, sizes, generator) <= TOLERANCE:
            return False
    return True
