"""Random one-layer construction files, each within three edits of a valid one from the gallery."""

import copy
import json
import tomllib
from pathlib import Path

from support.judge import OF_A_HEAD, SHAPES, cut, has_gains, has_own_values

GALLERY = sorted((Path(__file__).parents[2] / "examples" / "constructions").glob("*.toml"))
TABLES = ("architecture", "blocks", "teacher", "stream", "weights", "extra_heads")
FACTORS = [
    *("2", "0.5", "-1", "-3", "sqrt(2)", "d / d", "h / h_star", "d_star / d", "d_k / d_k_star", "d_ff_star / d_ff"),
    *("sqrt(d_k / d_k_star)", "sqrt(d_k_star / d_k)", "sqrt(d_star / d)", "sqrt(d / d_star)", "sqrt(d_k)", "d_star"),
]
ASSUMPTIONS = [
    *(f"{size} {relation} {size}_star" for size in ("d", "d_k", "d_ff", "h") for relation in ("==", "==", ">")),
    *("d == 2 * d_star", "d_k == 4 * d_k_star", "d == h * d_k", "d_star == h_star * d_k_star", "d_ff >= d"),
    *("h_star == 1", "d_k_star == 1", "d_star >= 2", "d_star == 1", "h <= h_star + 1", "d_k <= 2", "d != d_ff"),
]
SETTINGS = [
    *(("scale", "none"), ("mask", "none"), ("norm", "none"), ("norm", "rms"), ("norm", "layer"), ("gains", True)),
    *(("eps", 0), ("eps", 0.25), ("eps", 1e-5), ("eps", "any"), ("separate_values", True)),
    *(("student_eps", eps) for eps in ("eps_star", "eps_star * d_star / d", "2 * eps_star", "0.25")),
]


def read(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def one_layer(file, group):
    """A group of layers of a file, as a pattern of its own."""
    layer = file.get("layers", [file])[group]
    pattern = {"assume": file.get("assume", []), "reference": layer["reference"]}
    pattern |= {table: file.get(table, {}) for table in TABLES[:3]}
    return pattern | {table: layer[table] for table in TABLES[3:] if table in layer}


def starting_points():
    """Each group of layers in the gallery, with whether its file is meant to be right."""
    for file in map(read, GALLERY):
        for group in range(len(file.get("layers", [file]))):
            yield one_layer(file, group), file.get("expect", "proved") == "proved"


def to_toml(pattern):
    def inline(value):
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key} = {inline(item)}' for key, item in value.items())}}}"
        return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)

    def lines(table):
        return [f"{key} = {inline(value)}" for key, value in table.items() if key not in TABLES]

    tables = [line for name in TABLES if name in pattern for line in (f"[{name}]", *lines(pattern[name]))]
    return "\n".join([*lines(pattern), *tables, ""])


def places(pattern):
    """Each block of each weight: its tensor, its row, its column and whether the teacher has such a block."""
    tensors = [name for name in SHAPES if name[0] != "g" or has_gains(pattern)]
    for table, names in (("weights", tensors), ("extra_heads", OF_A_HEAD)):
        for name in names if table in pattern else ():
            heights, widths = (cut(pattern, axis) for axis in SHAPES[name])
            blank = [["free"] * len(widths) for _ in heights]
            rows = pattern[table].setdefault(name, blank if name[0] == "W" else blank[0])
            for height, row in zip(heights, rows if name[0] == "W" else [rows], strict=True):
                for column, width in enumerate(widths):
                    acts = table == "weights" and pattern["reference"] == "teacher"
                    yield name, row, column, acts and " - " not in height + width


def edit_block(pattern, rng):
    _, row, column, of_teacher = rng.choice(list(places(pattern)))
    row[column] = rng.choice([word for word in ["zero", "free"] + ["teacher"] * of_teacher if word != row[column]])


def pin_a_free_block(pattern, rng):
    if free := [place for place in places(pattern) if place[1][place[2]] == "free"]:
        _, row, column, of_teacher = rng.choice(free)
        row[column] = rng.choice(["zero"] + ["teacher"] * of_teacher)


def scale(pattern, rng, tensors, factor):
    """Multiply one block of each of the tensors that has the teacher in it."""
    for tensor in tensors:
        if found := [(row, at) for name, row, at, _ in places(pattern) if name == tensor and "teacher" in row[at]]:
            row, column = rng.choice(found)
            row[column] = f"({factor}) * ({row[column]})"


def edit_factor(pattern, rng):
    scale(pattern, rng, [rng.choice(list(SHAPES))], rng.choice(FACTORS))


def edit_stream(pattern, rng):
    row = pattern["stream"][rng.choice(["before", "after"])]
    column = rng.randrange(len(row))
    others = ["zero", "free"] * (column > 0)
    row[column] = rng.choice(others + [f"({rng.choice(FACTORS)}) * teacher"] * ("teacher" in row[column]))


def edit_assumptions(pattern, rng):
    if rng.random() < 0.2:
        pattern["teacher"]["zero"] = rng.sample(list(SHAPES)[:-2], rng.randint(0, 1))
    else:
        pattern["assume"].append(rng.choice(ASSUMPTIONS))


def edit_architecture(pattern, rng):
    key, value = rng.choice(SETTINGS)
    if key == "separate_values" and not has_own_values(pattern) and "d_k" in pattern["blocks"]:
        pattern["blocks"]["d_v"] = [size.replace("d_k", "d_v") for size in pattern["blocks"]["d_k"]]
    pattern["architecture"][key] = value


def edit_heads(pattern, rng):
    if pattern.pop("extra_heads", None) is None:
        silenced = rng.choice(OF_A_HEAD)
        heights, widths = (cut(pattern, axis) for axis in SHAPES[silenced])
        pattern["extra_heads"] = {silenced: [["zero"] * len(widths) for _ in heights]}


EDITS = [edit_block] * 4 + [pin_a_free_block, edit_assumptions, edit_architecture] * 2
EDITS += [edit_factor, edit_stream, edit_heads]
BALANCES = [(["W_Q"], "W_K"), (["W_V"], "W_O"), (["W_1", "b_1"], "W_2"), (["W_1"], "W_2"), (["g_2"], "W_1")]


def random_pattern(rng, starts):
    """Some have a factor in one tensor and its inverse in the next, which single edits would hardly ever give."""
    pattern, edits = copy.deepcopy(rng.choice(starts)), rng.randint(1, 3)
    if rng.random() < 0.2:
        (first, second), factor = rng.choice(BALANCES), rng.choice(FACTORS)
        scale(pattern, rng, first, factor)
        scale(pattern, rng, [second], f"-1 / {factor[1:]}" if factor[0] == "-" else f"1 / ({factor})")
        edits -= len(first) + 1
    for _ in range(edits):
        rng.choice(EDITS)(pattern, rng)
    return pattern
