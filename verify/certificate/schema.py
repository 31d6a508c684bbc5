"""certificate.json, to and from values. The format is in docs/certificates.md."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from ...constructions.blocks.construction import Construction, LayerGroup
from ...constructions.channels import ChannelMap, Claim, Place
from ...constructions.crasp.program import Program
from ...constructions.errors import InputError
from ...constructions.inputs import brief, read_text
from ...constructions.transformer.model import Sizes, Transformer
from .record import STATED_KEYS, Subject

FORMAT = "narrowproof-certificate"
VERSION = 1
MAX_JSON_BYTES = 100_000_000

_T = TypeVar("_T")
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer", float: "a decimal number"}


def dump_document(subject: Subject, stated: dict[str, Any], files: dict[str, str | None]) -> str:
    channel_map, construction = subject.channel_map, subject.construction
    groups = [
        {**vars(group), "weights": dict(group.weights), "extra_heads": dict(group.extra_heads)}
        for group in construction.groups
    ]
    document = {
        "format": FORMAT,
        "version": VERSION,
        **stated,
        **subject.settings(),
        "files": files,
        "construction": {"ends": dict(construction.ends), "groups": groups},
        "channel_map": {
            "names": channel_map.names,
            "unit": channel_map.unit and asdict(channel_map.unit),
            "claims": [{"node": node, **asdict(claim)} for node, claim in channel_map.claims.items()],
        },
    }
    return _layout(document, "") + "\n"


def _layout(value: Any, indent: str) -> str:
    """JSON with one line for each key or claim, so that a change of the certificate reads well in a diff."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "node" not in value:
        items, ends = [f"{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items()], "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        items, ends = [_layout(item, inner) for item in value], "[]"
    else:
        return json.dumps(value, allow_nan=False)
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{ends[1]}"


def read_document(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_JSON_BYTES)
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats, parse_int=_bounded_integer)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: is truncated or not JSON ({error.msg}); restore it, or certify into a new folder"
        ) from None
    except RecursionError:
        raise InputError(f"{path}: nests too deeply to be a certificate") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path}: is not a narrowproof certificate: it lacks "format": "{FORMAT}"')
    if (version := document.get("version")) != VERSION:
        raise InputError(f"{path}: has format version {brief(version)}, not {VERSION}; upgrade narrowproof to read it")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a repeated key, a reader could see one value and the checker another."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the key {brief(key)} appears twice")
        found[key] = value
    return found


def _bounded_integer(digits: str) -> int:
    if len(digits) > 1_000:
        raise InputError("an integer is past the limit of 1,000 digits")
    return int(digits)


def load_subject(document: dict[str, Any], program: Program, teacher: Transformer) -> Subject:
    student = _get(document, "student", dict)
    return Subject(
        program,
        teacher,
        _channel_map(_get(document, "channel_map", dict)),
        _construction(_get(document, "embedding", str), _get(document, "construction", dict)),
        Sizes(*(_get(student, size.name, int) for size in fields(Sizes))),
        _get(document, "max_len", int),
        _get(document, "eps", float),
        _get(document, "delta", float),
        _get(document, "q", int),
    )


def load_stated(document: dict[str, Any]) -> dict[str, Any]:
    return {key: _get(document, key, object) for key in STATED_KEYS}


def _construction(name: str, data: dict[str, Any]) -> Construction:
    groups = tuple(
        LayerGroup(
            _get(group, "reference", str),
            tuple(_get(group, "before", list)),
            tuple(_get(group, "after", list)),
            _get(group, "weights", dict),
            _get(group, "extra_heads", dict),
        )
        for group in _get(data, "groups", list)
    )
    return Construction(name, _get(data, "ends", dict), groups)


def _channel_map(data: dict[str, Any]) -> ChannelMap:
    claims = {
        _get(claim, "node", int): Claim(
            _place(_get(claim, "place", dict)), *(_get(claim, key, int) for key in ("low", "high", "at_bos"))
        )
        for claim in _get(data, "claims", list)
    }
    unit = _get(data, "unit", object)
    return ChannelMap(claims, None if unit is None else _place(unit), tuple(map(str, _get(data, "names", list))))


def _place(data: Any) -> Place:
    terms = _get(data, "terms", list)
    if not all(isinstance(term, list) and list(map(type, term)) == [int, int] for term in terms):
        raise InputError("'terms' must be a list of [channel, coefficient] pairs of integers")
    return Place(_get(data, "stage", int), tuple(map(tuple, terms)), _get(data, "constant", int))


def _get(data: Any, key: str, kind: type[_T]) -> _T:
    if not isinstance(data, dict) or key not in data:
        raise InputError(f"the key {key!r} is missing")
    value = data[key]
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise InputError(f"{key}={brief(value)} must be {_KINDS[kind]}")
    return value
