import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from narrowproof.cli.app import invoke
from narrowproof.spectral.training import optimiser, predict
from support.training import CHECKPOINT, covertype_table, write_table

TINY = "--layers 1 --width 8 --steps 4 --batch 4 --test-size 8 --n 6"


@pytest.fixture
def spectral(capsys, tmp_path, monkeypatch):
    """Runs `narrowproof spectral ...`, and gives the exit code, the JSON object or the text, and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        code = invoke(["spectral", *shlex.split(line)])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in line else out, err

    return run


def test_train_stops_resumes_and_refuses_another_configuration(spectral):
    code, shown, err = spectral(f"train {TINY} --recipe paper --stop-at 2 --json")
    assert (code, shown["status"], shown["step"], shown["checkpoint"]) == (0, "stopped", 2, "model.safetensors")
    assert shown["recipe"].startswith("the paper's recipe") and "step 2 of 4" in err
    code, text, _ = spectral(f"train {TINY} --recipe paper")
    assert (code, text.splitlines()[0]) == (0, "finished at step 4 of 4, resumed from step 2")
    assert f"{spectral(f'train {TINY} --recipe paper --out other --json')[1]['scores']['cosine']:.4f}" in text
    code, shown, _ = spectral(f"train {TINY} --recipe paper --attention softmax --json")
    assert code == 2 and "attention was 'relu' and is now 'softmax'" in shown["error"]


def test_a_path_chooses_its_data_set(spectral, tmp_path):
    write_table(tmp_path / "c.csv", covertype_table())
    code, shown, _ = spectral(f"train {TINY} --task clustering --covertype c.csv --classes 3 4 --json")
    assert (code, shown["data"]) == (0, "Covertype, 560 training and 140 test rows")
    assert shown["config"]["classes"] == [3, 4]


def test_a_diverged_run_exits_3(spectral):
    code, shown, _ = spectral(f"train {TINY} --lr 1e12 --json")
    assert (code, shown["status"], shown["scores"]) == (3, "diverged", {})
    assert spectral(f"train {TINY} --lr 1e12")[1].startswith("diverged at step")


def test_ctrl_c_exits_130_and_says_how_to_go_on(spectral, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(optimiser.Optimiser, "step", interrupt)
    code, _, err = spectral(f"train {TINY}")
    assert code == 130 and "go on from model.safetensors" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --data mnist", "MNIST is missing: pass --download"),
        ("train --data synthetic --mnist m.csv", "--mnist would not be read"),
        ("train --covertype absent.csv", "absent.csv: cannot be read"),
        (f"train {TINY} --out absent/model", "cannot be written"),
        ("reproduce clustering-real", "Covertype is missing"),
        ("reproduce pca-dept", "did you mean 'pca-depth'"),
        ("reproduce --preset fast", "must be one of quick, converged, paper"),
        (f"predict {CHECKPOINT} absent.csv", "absent.csv: cannot be read"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(spectral, tmp_path, line, message):
    code, shown, _ = spectral(f"{line} --json")
    assert code == 2 and message in shown["error"]
    assert not list(tmp_path.iterdir())


def test_predict_reads_a_spreadsheets_file(spectral, tmp_path):
    (tmp_path / "data.csv").write_text("name;x;y\na;1,5;2\nb;-3;-4,5\nc;0,25;1\n")
    code, shown, err = spectral(f"predict {CHECKPOINT} data.csv --drop name --out v.npy --json")
    expected = predict(CHECKPOINT, [[1.5, 2], [-3, -4.5], [0.25, 1]]).answer.tolist()
    assert (code, shown["vectors"], np.load("v.npy").tolist()) == (0, expected, expected)
    assert "this one has 3" in err


def test_reproduce_writes_a_table_and_a_figure(spectral, tmp_path):
    code, shown, _ = spectral("reproduce auxiliary --preset converged --steps 2 --test-size 4 --seeds 1 --json")
    assert (code, shown["cells"], shown["out"], "undertrained" in shown["label"]) == (0, 2, "spectral-converged", True)
    assert [point["series"] for point in shown["experiments"][0]["panels"][0]["points"]] == ["without P", "with P"]
    assert (tmp_path / "spectral-converged" / "auxiliary.png").read_bytes().startswith(b"\x89PNG")


def test_training_loads_no_solver_or_parser():
    script = "import sys, narrowproof.spectral.training; sys.exit(bool({'z3', 'lark'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
