import datetime
import json
import uuid
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from talweg.model.labels import build_classes, describe_classes

OBJECTS = [
    *(np.int64(3), np.float32(0.1), np.True_, np.datetime64("2020-02"), np.timedelta64(3, "h")),
    *(Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=7), b"\xff\0", ("a", 1), 2**70, "text"),
    *(datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.timedelta(-1, 2, 3)),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
    *(pd.Timestamp("2020-01-02 00:00:00.000000001"), pd.Timedelta(5), pd.Period("2020Q3")),
    *pd.cut([1.0, 2.0], 2),
]


@pytest.mark.parametrize(
    "classes",
    [
        np.fromiter(OBJECTS, object),
        np.fromiter([(1, 2), (3, 4)], object),
        np.array(["a", "b\0"], np.dtypes.StringDType()),
        np.array([b"a", b"\xff"]),
        np.array([1, 2], "datetime64[D]"),
        np.array([1, 2], "datetime64[ns]"),
        np.array([1, 2], "timedelta64[M]"),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float16),
        np.array([1, 2], np.longdouble),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_come_back_with_their_types(classes):
    copy = build_classes(json.loads(json.dumps(describe_classes(classes))))
    assert copy.dtype == classes.dtype and list(copy) == list(classes)
    assert list(map(type, copy)) == list(map(type, classes))
