"""Time and peak memory of whole `certify` processes, for a small and a large student, side by side.

Exits 1 if the large one takes more than 1.5 times as long, or 500 MB.
"""

import os
import statistics
import subprocess
import sys
import time

CASES = ("--width 64 --layers 4 --max-len 64", "--width 4096 --layers 32 --max-len 1000000")
ROUNDS = 9
MAX_RATIO = 1.5
MAX_MEGABYTES = 500


def measure(options: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    command = [sys.executable, "-m", "narrowproof.cli", "certify", "dyck1", *options.split()]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"certify dyck1 {options} was not proved")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> int:
    rounds = [[measure(case) for case in CASES] for _ in range(ROUNDS)]
    seconds, megabytes = [], []
    for case, runs in zip(CASES, zip(*rounds, strict=True), strict=True):
        seconds.append(statistics.median(elapsed for elapsed, _ in runs))
        megabytes.append(max(peak for _, peak in runs))
        print(f"certify dyck1 {case:44} {seconds[-1]:.2f} s  {megabytes[-1]:.0f} MB")
    ratio = seconds[1] / seconds[0]
    print(f"ratio {ratio:.2f}")
    return int(ratio > MAX_RATIO or megabytes[1] >= MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
