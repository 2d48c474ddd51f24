import csv
import json
from pathlib import Path

import numpy as np
import pytest

from talweg import load


def test_optimum_agrees_with_python(talweg):
    line = "optimum m.talweg --fixed Material=steel --bounds load=500..600 --bounds width=..50"
    expected = load("m.talweg").optimum(
        fixed={"material": "steel"}, bounds={"load": (500, 600), "width": (None, 50)}
    )
    found = json.loads(talweg(f"{line} --json").out)
    assert found["inputs"] == expected.inputs and found["value"] == expected.fun
    assert found["inputs"]["load"] == 500 and found["interval"] == list(expected.interval)
    assert "90% from" in talweg(line).out


def test_a_formula_of_targets(talweg):
    found = json.loads(talweg("optimum m.talweg -t (log('deflection')-1)**2 --json").out)
    assert found["predicted"]["deflection"] == pytest.approx(np.e, rel=1e-3)


def test_suggested_runs_can_be_filled_in_and_appended(talweg, rng):
    lines = ["yield;note;dose;kind;stirred;day;rig;wait"]
    for k in range(24):
        dose, kind, stirred = rng.uniform(1, 2), ["=a", "b;c"][k % 2], ["no", "yes"][k % 3 > 0]
        cells = f'{dose**2 + k % 2:.4f};x;{dose:.3f};"{kind}";{stirred}'.replace(".", ",")
        lines.append(f"{cells};{13 + k % 7}/01/2024;R1;0:{10 + k % 5}:00")
    Path("lab.csv").write_text("\n".join(lines) + "\n")
    fit = "fit lab.csv -t yield --ignore note --effort quick"
    talweg(fit)
    before = load("lab.talweg").model_.schema.columns
    for _ in range(2):  # Runs that have no results yet may be replaced.
        talweg("suggest lab.talweg -n 6 -o next.csv")
    header, *runs = Path("next.csv").read_text().splitlines()
    cells = list(csv.DictReader([header, *runs], delimiter=";"))
    assert header == lines[0] and len(runs) == 6
    assert {row["kind"] for row in cells} == {"'=a", "b;c"}
    assert all(row["stirred"] in ("yes", "no") and row["rig"] == "R1" for row in cells)
    assert not set(talweg("suggest lab.talweg -n 6 --avoid next.csv").out.split("\n")) & set(runs)

    Path("lab.csv").write_text("\n".join([*lines, *(f"2,5{run}" for run in runs)]) + "\n")
    assert "30 rows" in talweg(fit).out
    assert load("lab.talweg").model_.schema.columns == before
    assert "holds results" in talweg("suggest lab.talweg -o lab.csv", 1).err


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("optimum m.talweg --bounds load", 2, "COLUMN=VALUE"),
        ("optimum m.talweg --bounds load=5", 2, "load=LOW..HIGH"),
        ("optimum m.talweg --bounds lod=1..2", 1, "is it 'load'"),
        ("optimum m.talweg --fixed material=wood", 1, "no level 'wood'"),
        ("optimum m.talweg --step load=big", 2, "must be a number"),
        ("optimum m.talweg -t deflection.real", 1, "cannot be part of a formula"),
        ("optimum m.talweg -t deflection+", 1, "no target"),
        ("suggest m.talweg -o next.xlsx", 2, "write .csv"),
        ("suggest m.talweg -o m.talweg", 2, "write .csv"),
    ],
)
def test_faults_take_one_line(talweg, line, status, message):
    err = talweg(line, status).err
    assert message in err and err.count("\n") == 1
