"""Changes that keep a file's outer syntax. Changed bytes seldom get past JSON, TOML or a safetensors header."""

import contextlib
import json
import math
import re

_NUMBERS = [0, 1, -1, 2, 3, 32, 1000, 10**5, 10**9, 2**63, 10**18, 10**29, 10**400, 0.5, 1.0, 1e-320, 1e308]
_VALUES = [*_NUMBERS, math.nan, math.inf, None, True, "", "a", "\ud800", "teacher", "zero", "free", [], [[]], {}]
_WORDS = [
    *map(str, _NUMBERS),
    "1e999",
    "1e-29",
    "[]",
    "{}",
    '""',
    "true",
    "(",
    "\n",
    "\0",
    "²",
    "\u0661",
    "İ",
    "\u017f",
]
_TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\s+|.', re.DOTALL)


def mutate(data, random):
    """One change, of the kind that suits the bytes."""
    with contextlib.suppress(ValueError, RecursionError, TypeError, KeyError, AttributeError):
        if data[8:9] == b"{" and data[4:8] == bytes(4):
            return _tensors(data, random)
        if data.startswith(b"{"):
            return json.dumps(_json(json.loads(data), random)).encode()
    return _text(data.decode(errors="surrogateescape"), random).encode(errors="surrogateescape")


def _text(text, random):
    """Replace, drop or repeat a line or a token. A string is one token, or else several."""
    pattern = random.choice([_TOKEN, _TOKEN, r"\w+|\W", r".*\n|.+"])
    pieces = re.findall(pattern, text) or [""]
    at = random.randrange(len(pieces))
    alike = [piece for piece in pieces if _kind(piece) == _kind(pieces[at])]
    run = "".join(pieces[at : at + random.randint(1, 4)]) * random.choice([1, 2, 30, 300])
    pieces[at] = random.choice([*random.choices(alike, k=3), random.choice(_WORDS), "", run + pieces[at]])
    return "".join(pieces)


def _kind(piece):
    return piece[:1].isalpha(), piece[:1].isdigit(), piece[:1].isspace(), piece[:1] == '"'


def _json(document, random):
    """Replace, drop or repeat one value. A string that holds JSON is changed inside."""
    places = list(_places(document))
    parent, key = random.choice(places or [([0], 0)])
    value, (other, other_key) = parent[key], random.choice(places or [([0], 0)])
    if isinstance(value, str) and value.startswith(("{", "[")):
        parent[key] = json.dumps(_json(json.loads(value), random))
    elif (way := random.randrange(6)) == 0:
        del parent[key]
    elif way == 1 and isinstance(parent, list):
        parent.insert(key, value)
    elif way == 2:
        parent[key] = json.loads(json.dumps(other[other_key]))
    else:
        parent[key] = random.choice(_NUMBERS if way == 3 and isinstance(value, int | float) else _VALUES)
    return document


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _tensors(data, random):
    """Change the metadata, a shape or a weight, and lay the tensors out again."""
    end = 8 + int.from_bytes(data[:8], "little")
    header, old, new = json.loads(data[8:end]), bytearray(data[end:]), b""
    metadata, way = header.pop("__metadata__"), random.randrange(3)
    shapes = {name: entry["shape"] for name, entry in header.items()}
    if way == 0:
        _json(metadata, random)
    elif way == 1:
        _json(shapes, random)
    else:
        at = 8 * random.randrange(len(old) // 8)
        old[at + 6 : at + 8] = random.choice([b"\xef\x7f", b"\xf0\x7f", b"\xf8\xff", b"\x01\x00", b"\xf0\x3f"])
    header = {name: header[name] | {"shape": shape} for name, shape in shapes.items()}
    for entry in header.values():
        if not all(type(side) is int for side in entry["shape"]):
            raise ValueError("not a shape")
        size = max(0, min(math.prod(entry["shape"]) * int(entry["dtype"][1:]) // 8, 10**5))
        kept = old[slice(*entry["data_offsets"])][:size].ljust(size, b"\0")
        entry["data_offsets"], new = [len(new), len(new) + size], new + kept
    text = json.dumps({"__metadata__": metadata, **header}).encode()
    return len(text).to_bytes(8, "little") + text + new
