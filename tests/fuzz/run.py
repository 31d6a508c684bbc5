"""Fuzz the readers of users' files with atheris: python tests/fuzz/run.py [TARGET ...] [--seconds N]

It goes on after a finding, saves one input of each kind, and exits 1 if there was any.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris
from mutations import mutate
from targets import TARGETS

MAX_INPUT_BYTES = 30_000
MAX_INPUT_SECONDS = 3  # of CPU time
MAX_MEGABYTES = 2048


class TooSlow(BaseException):
    """Not an Exception, so that no reader catches it."""


class Campaign:
    def __init__(self, name, options):
        self.name, self.options, self.target = name, options, TARGETS[name]
        self.scratch = Path(tempfile.mkdtemp(prefix="narrowproof-fuzz-"))
        self.path = self.target.prepare(self.scratch / "files")
        self.runs, self.accepted, self.kinds = 0, 0, set()

    def run(self):
        tempfile.tempdir = str(self.scratch)  # where undecided queries are saved
        corpus = self.scratch / "corpus"
        corpus.mkdir()
        self.path.parent.mkdir(exist_ok=True)
        with atheris.instrument_imports(include=["narrowproof"]):
            self.seeds = self.target.seeds()
            for index, seed in enumerate(self.seeds):
                (corpus / str(index)).write_bytes(seed)
                self.target.accepts(self.path, seed)
        signal.signal(signal.SIGPROF, _interrupt)
        self.start = time.process_time()
        flags = {
            "seed": self.options.seed,
            "max_len": MAX_INPUT_BYTES,
            "rss_limit_mb": MAX_MEGABYTES,
            "timeout": 120,  # for a hang outside Python, which the timer cannot interrupt
            "artifact_prefix": self.options.out / f"{self.name}-",
            "verbosity": 0,
        }
        arguments = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
        atheris.Setup(arguments, self.attempt, custom_mutator=self.mutated)
        atheris.Fuzz()

    def mutated(self, data, size, seed):
        """A third of the changes are libFuzzer's own. A third start from a seed, as most of a corpus is malformed."""
        chance = random.Random(seed)
        if (way := chance.randrange(3)) == 0:
            return atheris.Mutate(data, size)
        return mutate(data if way == 1 else chance.choice(self.seeds), chance)[:size]

    def attempt(self, data):
        self.runs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, MAX_INPUT_SECONDS)
            self.accepted += self.target.accepts(self.path, data)
            signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.record(error, data)
        if time.process_time() - self.start > self.options.seconds:
            self.finish()

    def record(self, error, data):
        last = traceback.extract_tb(error.__traceback__)[-1]
        if (kind := (type(error), last.filename, last.lineno)) not in self.kinds:
            self.kinds.add(kind)
            saved = self.options.out / f"{self.name}-{self.options.seed}-{len(self.kinds)}"
            saved.write_bytes(data)
            sys.stdout.write(f"{saved}\n{''.join(traceback.format_exception(error, limit=-8))}\n")

    def finish(self):
        """libFuzzer never returns, and its own limit is on wall time."""
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        sys.stdout.write(
            f"{self.name}: {self.runs:,} runs, {self.accepted:,} accepted, {len(self.kinds)} kinds of finding, "
            f"{time.process_time() - self.start:.0f} CPU seconds, {peak} MB\n"
        )
        sys.stdout.flush()
        shutil.rmtree(self.scratch)
        os._exit(bool(self.kinds))


def _interrupt(*_):
    raise TooSlow(f"one input took over {MAX_INPUT_SECONDS} CPU seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"all, or some of: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=30, help="CPU time for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where findings are saved")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    options.out.mkdir(parents=True, exist_ok=True)
    if len(options.targets) == 1:
        Campaign(options.targets[0], options).run()
    shared = [f"--{name}={getattr(options, name)}" for name in ("seconds", "seed", "out")]
    codes = [subprocess.call([sys.executable, __file__, name, *shared]) for name in options.targets or TARGETS]
    return any(codes)


if __name__ == "__main__":
    sys.exit(main())
