"""Weights and masks as safetensors files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ..errors import InputError
from ..inputs import StrPath, brief, require_file
from ..outputs import atomic
from .model import MAX_PARAMETERS, Transformer

_MAX_BYTES = 8 * MAX_PARAMETERS + 100_000_000  # the tensors, and the largest header that safetensors reads


def save_tensors(tensors: Mapping[str, NDArray[Any]], alphabet: Sequence[str], path: Path) -> None:
    """Write the file whole or not at all.

    Version 1 has no `version` key: safetensors orders several keys at random, so files would not be reproducible.
    """
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    try:
        with atomic(path) as partial:
            save_file(contiguous, partial, metadata={"alphabet": json.dumps(list(alphabet))})
    except SafetensorError as error:
        raise InputError(f"{path}: cannot be written: {error}") from error


def load_tensors(path: Path, dtype: str) -> tuple[dict[str, NDArray[Any]], tuple[str, ...]]:
    """The tensors, all of the safetensors type `dtype`, and the alphabet."""
    require_file(path, _MAX_BYTES)
    try:
        with safe_open(path, framework="numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            types = {name: file.get_slice(name).get_dtype() for name in names}
            tensors = {name: file.get_tensor(name) for name in names if types[name] == dtype}
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{path}: is truncated or not a safetensors file ({error})") from error
    if odd := [name for name in names if name not in tensors]:
        raise InputError(f"{path}: the tensor {brief(odd[0])} has type {types[odd[0]]}, not {dtype}")
    if metadata.get("version", "1") != "1":
        raise InputError(f"{path}: has format version {brief(metadata['version'])}; upgrade narrowproof to read it")
    try:
        alphabet = json.loads(metadata.get("alphabet", ""))
    except (ValueError, RecursionError):
        alphabet = None
    if not isinstance(alphabet, list) or not all(isinstance(token, str) for token in alphabet):
        raise InputError(f"{path}: its metadata key 'alphabet' must hold a JSON list of the tokens")
    return tensors, tuple(alphabet)


def save_transformer(model: Transformer, path: StrPath) -> None:
    """Write a weights file, atomically."""
    save_tensors(model.tensors, model.alphabet, Path(path))


def load_transformer(path: StrPath) -> Transformer:
    """Read a weights file. A tensor that the model does not have is an error, never ignored."""
    tensors, alphabet = load_tensors(Path(path), "F64")
    try:
        return Transformer(alphabet, tensors)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
