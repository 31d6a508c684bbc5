"""Tiny training runs, and small files in the forms of the real data sets."""

import gzip
import struct
from pathlib import Path

import numpy as np

from narrowproof.spectral.training import configure

CHECKPOINT = Path(__file__).parents[1] / "fixtures" / "spectral-checkpoint-v1.safetensors"
TINY = {"layers": 1, "width": 8, "steps": 6, "batch": 4, "test_size": 8, "n": 6}


def tiny(task="eigenvectors", **options):
    return configure(task, **TINY | options)


def covertype_table(rows=700, seed=0):
    """An id, 54 features and the class. The first feature is 1,000 times the class, and one measurement is constant."""
    rng = np.random.default_rng(seed)
    labels = np.sort(np.arange(rows) % 7 + 1)
    features = np.hstack([rng.integers(0, 10_000, (rows, 10)), rng.integers(0, 2, (rows, 44))])
    features[:, 0], features[:, 9] = 1000 * labels, 7
    return np.column_stack([np.arange(rows), features, labels])


def write_table(path, table):
    np.savetxt(path, table, "%d", ",")
    return path


def images(count, seed=0):
    """Pixels (count, 784) with dark corners, and labels."""
    pixels = np.random.default_rng(seed).integers(0, 256, (count, 784), dtype=np.uint8)
    pixels[:, [0, -1]] = 0
    return pixels, (np.arange(count) % 10).astype(np.uint8)


def write_idx_folder(folder, train=40, test=20):
    folder.mkdir()
    for prefix, count in (("train", train), ("t10k", test)):
        pixels, labels = images(count, seed=count)
        content = struct.pack(">4I", 0x803, count, 28, 28) + pixels.tobytes()
        (folder / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
        (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels.tobytes())
    return folder
