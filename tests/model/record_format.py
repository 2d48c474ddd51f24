"""Keep models of the current format, and their predictions: python tests/model/record_format.py

Never run it for a format that has been released.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import talweg
from talweg.model.file import FORMAT_VERSION

HERE = Path(__file__).parent

if __name__ == "__main__":
    rng, stem = np.random.default_rng(0), f"format_{FORMAT_VERSION}"
    load, site, day = rng.normal(size=120), rng.choice(list("abc"), 120), rng.integers(30, size=120)
    X = pd.DataFrame({"load": load, "site": site, "day": np.datetime64("2020-01-01") + day})
    y = np.exp(load + (site == "b") + day / 30 + 0.1 * rng.normal(size=120))
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [1.5, 4])]
    settings = {"hidden_layer_sizes": (4,), "effort": "quick", "random_state": 0}
    regressor = talweg.MLPRegressor(**settings).fit(X, y)
    classifier = talweg.MLPClassifier(**settings).fit(X, labels)
    regressor.save(HERE / f"{stem}_regressor.talweg")
    classifier.save(HERE / f"{stem}_classifier.talweg")

    rows = json.loads((HERE / "format_1.json").read_text())["X"]
    new = pd.DataFrame(rows).astype({"day": "datetime64[s]"})
    record = {
        "X": rows,
        "predict": regressor.predict(new).tolist(),
        "interval": np.array(regressor.predict_interval(new)).tolist(),
        "probabilities": classifier.predict_proba(new).tolist(),
    }
    (HERE / f"{stem}.json").write_text(json.dumps(record))
