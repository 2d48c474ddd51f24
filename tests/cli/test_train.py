import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from talweg.model import file
from talweg.model.file import load
from talweg.optimize.methods.registry import METHODS
from talweg.training import fitting

CHEAP = "--solver lm --hidden 4 --max-iter 15"
FIT = f"fit beam.csv -t deflection {CHEAP}"


def test_fit_says_what_it_read_and_how_well_it_did(talweg):
    out = talweg(FIT).out
    summary = load("beam.talweg").summary
    assert "600 rows and 5 inputs" in out
    assert "4 levels: aluminium, brass, steel, titanium" in out
    assert "Task: regression" in out
    assert summary["stop"] in out
    assert f"{summary['held_out']['rmse']:.4g}" in out


def test_json_is_alone_on_stdout(talweg):
    outcome = talweg("fit beam.csv -t deflection --effort quick --json -o j.talweg --report r.html")
    document = json.loads(outcome.out)
    assert document["held_out"]["r2"] > 0.98
    assert document["linear"]["r2"] < 0.9
    assert "beam.csv" in Path("r.html").read_text("utf-8")
    assert document["model"] == "j.talweg"
    assert "Held-out error" in outcome.err


def test_a_messy_file_gives_the_same_model(talweg):
    lines = Path("beam.csv").read_text().replace(",", " ; ").replace(".", ",").splitlines()
    Path("messy.csv").write_text("Träger\n\n" + ";\r\n".join(lines) + "\n;;\n", "cp1252")
    talweg(FIT)
    talweg(f"fit messy.csv -t DEFLECTION --encoding cp1252 {CHEAP}")
    talweg(f"{FIT} --seed 1 -o other.talweg")
    for name, separator in ("beam", ","), ("messy", ";"), ("other", ","):
        model = file.load(f"{name}.talweg")
        # Only the note of how to write new runs for that file may differ.
        assert model.summary.pop("file")["separator"] == separator
        file.save(model, f"{name}.talweg")
    clean, messy, other = (Path(f"{n}.talweg").read_bytes() for n in ("beam", "messy", "other"))
    assert clean == messy != other


def test_options_reach_training(talweg, monkeypatch):
    calls, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *a, **k: calls.append((a, k)) or fit(*a, **k))
    talweg(f"{FIT} -t width --weight height --group material --alpha 0.5 --loss huber --jobs 1")
    talweg(f"{FIT} --time load --use load --ignore width,height --restarts 2 -o t.talweg")
    ((X, y, options), rows), ((X2, _, options2), rows2) = calls
    assert (X.columns, y.columns) == (["length", "load"], ["deflection", "width"])
    assert (rows["sample_weight"].name, rows["groups"].name) == ("height", "material")
    assert (options.alpha, options.loss, options.n_jobs, options.hidden) == (0.5, "huber", 1, (4,))
    assert X2.columns == ["length", "load", "material"]
    assert (rows2["time"].name, options2.restarts) == ("load", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -t y", "absent.csv: No such file"),
        ("fit beam.csv -t deflexion", "no column 'deflexion' (is it 'deflection'?)"),
        ("fit beam.csv", "--target"),
        (f"{FIT} -o absent/m.talweg", "cannot write absent/m.talweg"),
        (f"{FIT} -o .", "it is a folder"),
        (f"{FIT} -o ./beam.csv", "would replace an input"),
        (f"{FIT} -o link", "would replace an input"),
        (f"{FIT} -o out --report out", "would replace another output"),
        (f"{FIT} --solver newton", "'newton'"),
        (f"{FIT} --encoding klingon", "'klingon' is no encoding"),
        (f"{FIT} --skip-rows x", "--skip-rows"),
        (f"{FIT} --no-such-option", "--no-such-option"),
    ],
)
def test_a_fault_takes_one_line_and_comes_before_training(talweg, monkeypatch, line, message):
    monkeypatch.setattr(fitting, "fit", lambda *_, **__: pytest.fail("training began"))
    os.link("beam.csv", "link")
    usage = "--encoding" in line or "--skip" in line or "--no-" in line
    err = talweg(line, status=1 + usage).err
    assert message in err
    assert err.count("\n") == 1


def test_the_default_name_never_replaces_a_model_of_something_else(talweg):
    talweg(FIT)
    talweg(FIT)
    assert "-o" in talweg(f"fit beam.csv -t load {CHEAP}", status=1).err
    assert load("beam.talweg").schema.targets == ["deflection"]


def test_text_from_the_file_is_not_markup(talweg):
    pl.read_csv("beam.csv").rename({"load": "[red]\x1b[2J"}).write_csv("beam.csv")
    assert r"[red]\x1b[2J" in talweg(FIT).out


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal and signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_terminal_shows_progress_and_a_signal_saves_the_best_model(talweg, name):
    number = getattr(signal, name)
    before = Path("m.talweg").read_bytes()
    line = (
        "fit beam.csv -t deflection -o m.talweg --solver adam --no-early-stopping --max-iter 100000"
    )
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "talweg", *line.split()],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    os.close(terminal)
    reader = os.fdopen(screen, "rb", 0)
    try:
        shown = b""
        while not re.search(rb" [1-9]\d?%", shown):
            shown += reader.read(4096)
        if name == "SIGHUP":
            reader.close()
        for _ in range(1 if name == "SIGINT" else 2):
            process.send_signal(number)
            time.sleep(0.002)
        assert process.wait(30) == 128 + number
    finally:
        process.kill()
        reader.close()
    assert Path("m.talweg").read_bytes() == before
    assert json.loads(talweg("evaluate m.interrupted.talweg beam.csv --json").out)["r2"] > 0.5


def test_sweep(talweg):
    line = "sweep beam.csv -t deflection --hidden 1,5-6 --restarts 2 --max-iter 30 -o s.talweg"
    sizes = json.loads(talweg(f"{line} --json --plot s.png").out)["sizes"]
    assert [row["hidden"] for row in sizes] == [[1], [5], [6]]
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")
    best = min(sizes, key=lambda row: row["best"])
    assert best["best"] < sizes[0]["best"]
    assert list(load("s.talweg").members[0].architecture.hidden) == best["hidden"]


def test_compare(talweg):
    outcome = talweg("compare beam.csv -t deflection --hidden 3 --max-iter 3 --json --plot c.svg")
    solvers = json.loads(outcome.out)["solvers"]
    assert list(solvers) == list(METHODS)
    starts = [solver["history"]["value"][0] for solver in solvers.values()]
    assert starts == pytest.approx([starts[0]] * len(starts), rel=1e-4)
    assert "held-out RMSE" in outcome.err
    assert "lbfgs" in Path("c.svg").read_text("utf-8")


def test_fit_on_a_cluster_reads_what_one_machine_reads(talweg):
    distributed = pytest.importorskip("distributed")
    beam = pl.read_csv("beam.csv").with_columns(
        pl.when(pl.col("load") > 300).then("deflection"),
        code=pl.col("load") % 2,
        tall=pl.when(pl.col("width") > 35).then(pl.col("height") > 70),
    )
    beam.write_parquet("parts", partition_by="material")
    beam.drop("material").clear().write_parquet("parts/material=steel/empty.parquet")
    line = f"fit parts -t deflection --categorical code --weight width {CHEAP} --json"
    settings = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        remote = talweg(f"{line} -o remote.talweg --scheduler {cluster.scheduler_address}")
    remote, local = json.loads(remote.out), json.loads(talweg(line).out)
    assert load("remote.talweg").schema.columns == load("parts.talweg").schema.columns
    assert remote["rows"] == local["rows"] == beam["deflection"].count()
    assert remote["training"]["r2"] > 0.9


def test_help_imports_nothing_heavy():
    script = "import sys, talweg.cli; talweg.cli.main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "predict" in printed
    assert not {"numpy", "polars", "numba", "sklearn", "matplotlib"}.intersection(printed)


def test_the_files_lines_are_named_for_bad_and_wild_targets(talweg, monkeypatch):
    beam = pl.read_csv("beam.csv")
    beam[3, "deflection"], beam[10, "deflection"] = None, -4321.5
    pl.concat([beam, beam[20:25]]).write_csv("t.csv")
    err = talweg(f"fit t.csv -t deflection --loss poisson {CHEAP}", status=1).err
    assert "line 12, column 'deflection': the target is -4321.5" in err

    def fit_and_blame(*arguments, fit=fitting.fit, **rows):
        result = fit(*arguments, **rows)
        result.model.summary["wild_rows"] = [9]
        return result

    monkeypatch.setattr(fitting, "fit", fit_and_blame)
    out = talweg(f"fit t.csv -t deflection {CHEAP}").out
    assert "like a slip: line 12." in out and "10 rows are copies" in out


def test_a_quantile(talweg):
    assert "pinball" in talweg(f"{FIT} --loss quantile --quantile 0.9").out
    assert load("beam.talweg").loss.quantile == 0.9


def test_many_targets_get_a_short_summary(talweg):
    curves = {f"y{k}": pl.col("length") + k * pl.col("width") for k in range(40)}
    pl.read_csv("beam.csv")[:100].select("length", "width", **curves).write_csv("t.csv")
    out = talweg("fit t.csv -t 3-42 --solver lbfgs --hidden 3 --max-iter 5").out
    assert "37 more targets" in out and "all 40" in out and "worst: y" in out
    assert len(out.splitlines()) < 30
