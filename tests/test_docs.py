"""The examples in the manual run, and the README shows real output.

A command must exit 0, unless its line ends in `  # exits N`. A `toml` block whose first line is `# NAME.toml` is saved
under that name. A `yaml` block is part of a file in examples/. A `console` block is only shown. Any other block must
appear in the output so far.
"""

import re
import runpy
import shlex
import shutil
import tomllib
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
    output = ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.M | re.S):
        if language == "sh":
            for line in block.splitlines():
                command, _, code = line.partition("  # exits ")
                program, *arguments = shlex.split(command)
                assert (program, invoke(arguments)) == ("narrowproof", int(code or 0))
        elif language == "python":
            Path("example.py").write_text(block, encoding="utf-8")
            runpy.run_path("example.py")
        elif language == "cr":
            assert certify(parse(block)).verdict == "proved"
        elif language == "toml":
            tomllib.loads(block)
            if named := re.match(r"# (\S+\.toml)\n", block):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "yaml":
            assert any(block in path.read_text(encoding="utf-8") for path in Path("examples").glob("*.y*ml"))
        elif language != "console":
            output += "".join(capsys.readouterr())
            assert block in output
