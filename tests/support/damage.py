"""Edits of a stored certificate, made as a user's own script would make them."""

import json
from contextlib import contextmanager

from safetensors import safe_open
from safetensors.numpy import load_file, save_file


@contextmanager
def document(folder):
    path = folder / "certificate.json"
    data = json.loads(path.read_text())
    yield data
    path.write_text(json.dumps(data))


@contextmanager
def tensors(path):
    with safe_open(path, framework="numpy") as file:
        metadata = file.metadata()
    data = load_file(path)
    yield data
    save_file(data, path, metadata)


def rewrite(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def verdicts(obligations):
    return {obligation.id: obligation.verdict for obligation in obligations}
