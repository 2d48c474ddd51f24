import csv
import io

import polars as pl
import pytest

from talweg.data.columns import Column
from talweg.files.matching import MatchedRows
from talweg.files.options import ReadOptions
from talweg.files.writing import write_csv

WANTED = [Column("Load", "number"), Column("code", "text", ("007", "2", "Oak", "NA"))]


@pytest.fixture
def match(tmp_path):
    def match(content, wanted=WANTED, **options):
        (tmp_path / "t.csv").write_text(content)
        batches = MatchedRows(tmp_path / "t.csv", wanted, (), ReadOptions(**options))
        return pl.concat(rows for rows, _ in batches.batches(2)).rows()

    return match


def test_names_and_levels_match_however_they_are_written(match):
    content = "CODE ,other, load\n7,x,1\n2.0,x,2\n\noak,x,\nnew,x,4\n,x,\nNA,x,6\n"
    assert match(content) == [
        (1, "007"),
        (2, "2"),
        (None, "Oak"),
        (4, "new"),
        (None, None),
        (6, "NA"),
    ]


def test_a_single_row(match):
    assert match("load;code\n1,5;average\n") == [(1.5, "average")]
    assert match("load\n1.5\n", WANTED[:1]) == [(1.5,)]
    assert match("load,code\n?,Oak\n") == [(None, "Oak")]


def test_the_model_decides_a_columns_kind(match):
    with pytest.raises(ValueError, match="line 2, column 'load': 'heavy' is not a number"):
        match("load,code\nheavy,2\n")
    with pytest.raises(ValueError, match="no column 'code'"):
        match("load,x\n1,2\n")


def test_columns_go_by_position_only_when_asked(match):
    with pytest.raises(ValueError, match="--no-header"):
        match("1,2\n3,7\n")
    assert match("1,2\n3,7\n", header_row=0) == [(1, "2"), (3, "007")]


def test_a_model_of_a_headerless_file_takes_rows_with_or_without_the_target(match):
    wanted = [Column("column_2", "number"), Column("column_3", "number")]
    assert match("9,1,2\n9,3,4\n", wanted) == match("1,2\n3,4\n", wanted) == [(1, 2), (3, 4)]


def test_written_text_cannot_run():
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", " =1", "\tx", "-1", "+", "a,b", "007"]
    stream = io.BytesIO()
    write_csv([pl.DataFrame({"=name": [text], "v": [-0.5]}) for text in texts], stream)
    header, *rows = csv.reader(io.StringIO(stream.getvalue().decode()))
    assert header == ["'=name", "v"]
    assert rows == [["'" * (i < 6) + text, "-0.5"] for i, text in enumerate(texts)]
