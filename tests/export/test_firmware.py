"""The C file in single precision, and on small processors."""

import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from committees import committee, of_numbers

from talweg.export import export, footprint
from talweg.network.features import Shape

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "m.c", "-lm"]
SINGLE = ["-DTALWEG_SINGLE", "-Wdouble-promotion"]
M0 = ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-Os", "-nostartfiles", "--specs=nano.specs"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(folder, *command):
    return subprocess.check_output(command, cwd=folder, text=True)


def shifted(model, offset):
    """The model for columns that lie this far from zero."""
    for features in {id(f := m.architecture.features): f for m in model.members}.values():
        features[features[:, 0] < 3, 2] += offset
    columns = [c._replace(low=c.low + offset, high=c.high + offset) for c in model.schema.columns]
    return replace(model, schema=replace(model.schema, columns=columns))


@needs("cc")
@pytest.mark.parametrize(("dtype", "offset"), [("float32", 0), ("float64", 0), ("float32", 20_000)])
def test_single_precision_moves_predictions_as_far_as_is_said(tmp_path, rng, dtype, offset):
    model = shifted(of_numbers(2, dtype), offset)
    export(model, tmp_path / "m.c")
    run(tmp_path, "cc", *STRICT, *SINGLE, "-shared", "-fPIC", "-o", "m.so")
    X, y = offset + rng.uniform(-2, 2, (200, 3)), np.empty((200, 2), np.float32)
    for row, result in zip(X.astype(np.float32), y, strict=True):
        ctypes.CDLL(tmp_path / "m.so").talweg_predict(row.ctypes, result.ctypes)
    moved = (abs(y - model.predict(X)) / model.predict(X).std(axis=0)).max()
    assert (moved > 1e-4) == bool(offset)
    assert moved / 3 < footprint.measure(model).drift < 3 * moved


@needs("cc")
def test_numbers_beyond_single_precision_do_not_build(tmp_path):
    export(model := committee("huber", 1), tmp_path / "m.c")
    result = subprocess.run(["cc", *SINGLE, "-c", "m.c"], cwd=tmp_path, capture_output=True)
    assert b"too small for single precision" in result.stderr
    assert "too coarse" in footprint.describe(model, "talweg")[-1]


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(
    "model",
    [of_numbers(2), of_numbers(1, "float64", 9, [Shape.LINEAR, Shape.RAMP], ["tanh", "relu"])],
)
def test_the_printed_sizes_are_those_on_a_cortex_m0(tmp_path, model, single):
    export(model, tmp_path / "m.c")
    link = "-Wl,--gc-sections,-e,talweg_predict", "-fstack-usage", "-o", "m.elf"
    run(tmp_path, *M0, *STRICT, *SINGLE * single, *link)
    flash = sum(map(int, run(tmp_path, "arm-none-eabi-size", "m.elf").split()[6:8]))
    frames = sum(map(int, re.findall(r"\t(\d+)\t", next(tmp_path.glob("*.su")).read_text())))
    size = getattr(footprint.measure(model), "single" if single else "default")
    assert size.flash == pytest.approx(flash, rel=0.1)
    assert frames < size.stack < frames + 900  # The compiler does not count libm's frames.
    assert ("__aeabi_d" in run(tmp_path, "arm-none-eabi-nm", "m.elf")) != single


@needs("avr-gcc")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_links_on_avr(tmp_path, dtype):
    export(of_numbers(1, dtype, 1), tmp_path / "m.c")
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    run(tmp_path, "avr-gcc", "-mmcu=atmega2560", "-Os", "main.c", *STRICT, "-o", "m.elf")
    assert "talweg_predict" in run(tmp_path, "avr-nm", "m.elf")
