"""The import directions between the packages, and what a wheel holds."""

import ast
import importlib
import importlib.util
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "constructions": {"lark", "numpy", "safetensors"},
    "symbolic": {"narrowproof.constructions", "sympy"},
    "verify": {"narrowproof.constructions", "narrowproof.symbolic", "numpy", "z3"},
    "cli": {"narrowproof.constructions", "narrowproof.verify", "rich", "typer"},
}


def imports(folder):
    """Everything that the modules in a folder import, by absolute name."""
    for path in (ROOT / folder).rglob("*.py"):
        package = ".".join(["narrowproof", *path.relative_to(ROOT).parent.parts])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path, f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_import_directions(package):
    used = {".".join(name.split(".")[: 1 + name.startswith("narrowproof.")]) for _, name in imports(package)}
    assert used - sys.stdlib_module_names - {f"narrowproof.{package}"} == MAY_IMPORT[package]


def test_only_the_kernel_calls_the_solver_and_no_checker_imports_the_compiler():
    assert {path.name for path, name in imports("verify") if name == "z3"} == {"kernel.py"}
    assert {path.name for path, name in imports("verify") if ".compiler" in name} == {"certifying.py", "running.py"}


@pytest.mark.parametrize("package", ["constructions", "symbolic", "verify"])
def test_every_export_is_documented(package):
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [
        name for name in importlib.import_module(f"narrowproof.{package}").__all__ if f"`{name}" not in manual
    ] == []


def test_the_wheel_has_every_source_file(tmp_path):
    source = tmp_path / "source"
    for package in MAY_IMPORT:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {f"narrowproof/{path.relative_to(source).as_posix()}" for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
