"""Whole `check` processes on one construction file, and on a folder of 100 different ones, side by side.

The one file is Lemma B.2. The 100 are the gallery's files in turn, each under an assumption of its own.
Exits 1 if the default command takes more than 10 times as long on the 100.
"""

import sys
import tempfile
from pathlib import Path

from .processes import NARROWPROOF, side_by_side

GALLERY = Path(__file__).parents[1] / "examples" / "constructions"
FILES = 100
ROUNDS = 3
MAX_RATIO = 10


def write_files(folder: Path) -> None:
    texts = [path.read_text(encoding="utf-8") for path in sorted(GALLERY.glob("*.toml"))]
    for index in range(FILES):
        text, limit = texts[index % len(texts)], f'assume = ["d <= {index + 2} * d_star", '
        text = text.replace("\nassume = [", f"\n{limit}") if "\nassume = [" in text else f"{limit}]\n{text}"
        (folder / f"{index:03}.toml").write_text(text, encoding="utf-8")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        cases = {
            "1 file": [str(GALLERY / "lemma-b2.toml")],
            f"{FILES} files": [folder],
            f"{FILES} files, --jobs 1": [folder, "--jobs", "1"],
            f"{FILES} files, --verbose": [folder, "--verbose"],
        }
        costs = side_by_side({name: (*NARROWPROOF, "check", *paths) for name, paths in cases.items()}, ROUNDS)
    ratios = [cost.seconds / costs["1 file"].seconds for cost in costs.values()]
    print("ratios", *(f"{ratio:.1f}" for ratio in ratios))
    return int(ratios[1] > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
