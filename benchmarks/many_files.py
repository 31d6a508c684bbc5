"""Whole `check` processes on one construction file, and on a folder of 100 different ones, side by side.

The one file is Lemma B.2. The 100 are the gallery's files in turn, each under an assumption of its own.
Exits 1 if the default command takes more than 10 times as long on the 100.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def measure(*arguments: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds of all its processes, and megabytes of the largest."""
    command = [sys.executable, "-m", "narrowproof.cli", "check", *arguments]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"check {' '.join(arguments)} did not pass")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        cases = {
            "1 file": [str(GALLERY / "lemma-b2.toml")],
            f"{FILES} files": [folder],
            f"{FILES} files, --jobs 1": [folder, "--jobs", "1"],
            f"{FILES} files, --verbose": [folder, "--verbose"],
        }
        rounds = [[measure(*arguments) for arguments in cases.values()] for _ in range(ROUNDS)]
    medians = [[statistics.median(values) for values in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    for name, (seconds, cpu, megabytes) in zip(cases, medians, strict=True):
        print(f"{name:22} {seconds:6.2f} s  ratio {seconds / medians[0][0]:5.1f}  {cpu:6.2f} CPU s  {megabytes:.0f} MB")
    return int(medians[1][0] > MAX_RATIO * medians[0][0])


if __name__ == "__main__":
    sys.exit(main())
