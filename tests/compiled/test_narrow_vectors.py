import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from talweg import MLPRegressor
from talweg.compiled.simd import LANES

X = np.random.default_rng(0).uniform(-2, 2, (1500, 13))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 12] / 2
model = MLPRegressor(random_state=0).fit(X[:300], y[:300])
print(LANES, model.score(X[300:], y[300:]) > 0.9)
"""


def test_a_default_fit_on_a_processor_with_narrow_vectors():
    """Buffers are sized by the width of a vector, and the other tests see only this machine's."""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True)
    assert (result.returncode, result.stdout.split()) == (0, [b"4", b"True"])
