"""Write beam.csv: the tip deflection of a rectangular cantilever under a load at its free end.

deflection = F L³ / (3 E I), where I = w h³ / 12, with 1% of measurement noise.
Lengths are in millimetres and the load is in newtons.
"""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 600
MODULUS = {"steel": 200e3, "titanium": 114e3, "brass": 100e3, "aluminium": 69e3}  # N/mm²

rng = np.random.default_rng(0)
length = rng.integers(500, 1500, ROWS, endpoint=True)
width = rng.uniform(30, 80, ROWS).round(1)
height = rng.uniform(50, 100, ROWS).round(1)
load = rng.integers(200, 2000, ROWS, endpoint=True)
material = rng.choice(list(MODULUS), ROWS)

stiffness = np.array([MODULUS[name] for name in material]) * width * height**3 / 12
deflection = load * length**3 / (3 * stiffness) * rng.normal(1, 0.01, ROWS)

pl.DataFrame(
    {
        "length": length,
        "width": width,
        "height": height,
        "load": load,
        "material": material,
        "deflection": pl.Series(deflection).round_sig_figs(4),
    }
).write_csv(Path(__file__).with_name("beam.csv"))
