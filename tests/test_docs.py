"""The examples in the manual run, and the README shows real output."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from narrowproof.cli.app import invoke
from narrowproof.constructions import parse
from narrowproof.verify import certify

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if "```" in text))
def test_examples(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.M | re.S):
        if language == "sh":
            for program, *arguments in map(shlex.split, block.splitlines()):
                assert (program, invoke(arguments)) == ("narrowproof", 0)
        elif language == "python":
            Path("example.py").write_text(block, encoding="utf-8")
            runpy.run_path("example.py")
        elif language == "cr":
            assert certify(parse(block)).verdict == "proved"
        else:
            assert block in capsys.readouterr().out
