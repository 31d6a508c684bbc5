"""The fuzz targets without atheris: on their seeds, and on a few seeded changes of them."""

import random

import pytest
from fuzz.mutations import mutate
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_reads_its_seeds_and_survives_changes(name, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    target, chance = TARGETS[name], random.Random(0)
    path, seeds = target.prepare(tmp_path), target.seeds()
    assert seeds
    assert all(target.accepts(path, seed) for seed in seeds)
    assert not target.accepts(path, b"\xff?")
    for _ in range(3 if name.endswith("-check") else 40):
        target.accepts(path, mutate(chance.choice(seeds), chance))
