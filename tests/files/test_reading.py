"""Files as people save them give the table they mean, or a message that names the way out."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import random
import zipfile

import polars as pl
import pytest
import scipy.io
import xlsxwriter
from polars.testing import assert_frame_equal

from talweg.files import delimited
from talweg.files.options import ReadOptions, Roles
from talweg.files.reader import open_file
from talweg.files.roles import read_dataset

CLEAN = "a,b,kind,y\n1.5,1200.25,steel,0.125\n-2.25,15300,oak,7\n,900,steel,3.5\n"
EXPECTED = pl.DataFrame(
    {
        "a": [1.5, -2.25, None],
        "b": [1200.25, 15300, 900],
        "kind": ["steel", "oak", "steel"],
        "y": [0.125, 7, 3.5],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "stray spaces": CLEAN.replace(",", " , "),
    "lined up": CLEAN.replace("\n,", "\n?,").replace(",", " \t ").replace("\n", "\n  "),
    "quoted after a space": CLEAN.replace(",", ", ").replace("steel", '"steel"'),
    "decimal commas": EUROPEAN,
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"').replace("15300", '"15,300"'),
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("15300", "15.300"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200").replace("15300", "15 300"),
    "currency": CLEAN.replace("1200.25", "$1200.25").replace("900", "900 €"),
    "percent": CLEAN.replace("0.125", "12.5%"),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "Fortran exponent": CLEAN.replace("900", "0.9D+03"),
    "title": "Tests of May, second series\n\n" + CLEAN,
    "details above": "Result,y,,\nRows,3,,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("7\n", "7\n\n,,,\n  \n") + ",,,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    **{gap: CLEAN.replace("\n,", f"\n{gap},") for gap in ("?", "n/a", "#DIV/0!", "NaN", "-")},
}


@pytest.fixture
def read(tmp_path):
    def read(content, target="y", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "g[1].csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        data = read_dataset(path, Roles((target,), task="regression"), ReadOptions(**options))
        return data.X.hstack(data.y)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_FIRST_BLOCK", 40)
    monkeypatch.setattr(delimited, "_BLOCK", 40)


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_table(read, name):
    assert_frame_equal(read(SAME[name]), EXPECTED)


@pytest.mark.parametrize("name", ["clean", "decimal commas", "lined up", "tabs"])
def test_without_a_header(read, name):
    table = read(SAME[name].split("\n", 1)[1], target="4")
    assert table.columns == [f"column_{i}" for i in (1, 2, 3, 4)]
    assert table.rows() == EXPECTED.rows()


def test_comments_above_a_table_without_a_header(read):
    assert read("# run 7\n# in May or June\n1 2.5\n3 4\n5 6\n", target="2").height == 3


def test_names_are_not_patterns(read):
    assert read("^x$,*,y\n1,2,3\n4,5,6\n").rows() == [(1, 2, 3), (4, 5, 6)]


def test_numbers_as_names(read):
    assert read("400,410,y\n1,2,3\n4,5,6\n").columns == ["400", "410", "y"]
    assert read("0,1,2\n1.5,2,3\n4,5,6\n", target="2").height == 2


TOTALLED = "a,y\n1,10\n2,30\n4,20\n8,50\n16,5\n"
AMBIGUOUS = {
    "units": (
        CLEAN.replace("y\n", "y\nm,kg,,mm\n"),
        "line 2 .* units.* --skip-rows 2",
        {"skip_rows": {2}},
    ),
    "totals": (
        CLEAN + "-0.75,17400.25,Total,10.625\n",
        "line 5 .* totals.* --skip-rows 5",
        {"skip_rows": {5}},
    ),
    "footnote": (CLEAN + "Measured in May\n", "line 5 .* --skip-rows 5", {"skip_rows": {5}}),
    "odd cell": (
        CLEAN.replace("\n,", "\nbroke,"),
        "line 4, column 'a': 'broke' is not a number.* --missing",
        {"missing": ("broke",)},
    ),
    "infinity": (CLEAN.replace("\n,", "\ninf,"), "line 4.*'inf'", {"missing": ("inf",)}),
    "encoding": (("é\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_the_option_in_the_message_settles_it(read, name):
    content, message, options = AMBIGUOUS[name]
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_frame_equal(read(content, **options), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("a,y\n", "no data rows"),
        ("a,y\n1,2\n3,4,5\n6,7\n", "line 3 does not have 2 cells but 3"),
        ("a b y\n1 2 3\n4 5\n6 7 8\n", "line 3 does not have 3 cells but 2"),
        ('y,a\n1,b\n2,"c\n3,d\n', "quote that opens on line 3"),
        ("y,a,y\n1,2,3\n4,5,6\n", r"no column 'y' \(is it 'y \(1\)'"),
        ("a,y\n" + "".join(f"{i} kg,{i}\n" for i in range(30)), "'0 kg' is not a number"),
    ],
)
def test_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_an_unlabelled_totals_row(read, small_blocks):
    content = TOTALLED + "3,1\n" * 20 + "91,135\n"
    with pytest.raises(ValueError, match="line 27 looks like a totals row"):
        read(content)
    assert read(content, keep_last_row=True).height == 26


def test_a_mark_that_could_be_either(read):
    content = "a;y\n1.234;1\n987;2\n"
    with pytest.raises(ValueError, match=r"line 2.*1\.234 or 1234\.0.*--decimal"):
        read(content)
    assert read(content, decimal="comma")["a"].to_list() == [1234, 987]
    assert read(content, decimal="point")["a"].to_list() == [1.234, 987]
    assert read(content + "5;2,5\n")["a"].to_list() == [1234, 987, 5]


def test_a_numeric_code_for_gaps(read):
    assert read("a,y\n-999.0,1\n2,2\n", missing=("-999",))["a"].to_list() == [None, 2]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", '"%B %d, %Y"'],
)
@pytest.mark.parametrize("clock", ["", " %H:%M:%S", " %I:%M:%S %p"])
def test_dates(read, form, clock):
    times = [datetime.datetime(2024, 2, 1, 0, 4, 5), datetime.datetime(2023, 12, 25, 17, 30)]
    form = form[:-1] + clock + '"' if form.endswith('"') else form + clock
    table = read("t,y\n" + "".join(f"{time:{form}},{i}\n" for i, time in enumerate(times)))
    assert table["t"].to_list() == [
        t if clock else datetime.datetime(*t.timetuple()[:3]) for t in times
    ]


def test_many_dotted_dates_are_not_numbers(read):
    table = read("t,y\n" + "".join(f"{day:02}.01.2024,{day % 3}\n" for day in range(1, 31)))
    assert table["t"].dt.day().to_list() == list(range(1, 31))


def test_time_zones_become_utc(read):
    table = read(
        "t,y\n2024-01-01T12:00:00.5+02:00,1\n2024-01-01T12:00Z,2\n2024-01-01 09:00-0330,3\n"
    )
    assert table["t"].dt.to_string("%T%.3f").to_list() == [
        "10:00:00.500",
        "12:00:00.000",
        "12:30:00.000",
    ]


def test_the_quick_way_through_zoned_times_agrees_with_the_slow_one(read):
    content = "t,y\n2024-01-01T12:00:00.5+02:00,1\n2024-01-01 12:00:00Z,2\n,3\n"
    assert_frame_equal(read(content), read(content + "2024-01-01 09:00-03,4\n")[:3])


def test_day_or_month_first(read):
    content = "t,y\n01/02/2024,1\n03/04/2024,2\n"
    with pytest.raises(ValueError, match=r"line 2.*--date-order"):
        read(content)
    assert read(content, date_order="dmy")["t"].dt.month().to_list() == [2, 4]
    assert read(content, date_order="mdy")["t"].dt.month().to_list() == [1, 3]


def test_late_rows_count(read, small_blocks):
    def column(early, late):
        return read("a;y\n" + f"{early};1\n" * 40 + f"{late};2\n")["a"]

    assert column("2", "2.6")[-1] == 2.6
    assert column("", "oak")[-1] == "oak"
    assert column("1.234", "1.234,5")[0] == 1234
    assert column("01/02/2024", "01/13/2024")[0] == datetime.datetime(2024, 1, 2)
    with pytest.raises(ValueError, match="line 42, column 'a': 'oak'"):
        column("2.5", "oak")


@pytest.mark.parametrize("seed", range(10))
def test_any_text_survives_any_block_boundary(tmp_path, small_blocks, seed):
    rng = random.Random(seed)
    pieces = ["x^", "é", ",", ";", '"', "\n", "a b", "#", "plain", "plain", "plain"]
    rows = [[str(i), "<" + "".join(rng.choices(pieces, k=2)) + ">"] for i in range(60)]
    stream = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(stream, delimiter=rng.choice(",;\t"), quoting=quoting).writerows([["n", "t"], *rows])
    (tmp_path / "t.csv").write_bytes(stream.getvalue().encode())
    cells = open_file(tmp_path / "t.csv", ["t"]).all_cells(["n", "t"], verbatim=["n"])
    assert [list(row[1:]) for row in cells.rows()] == rows
    assert cells[-1, 0] == 61 + sum(text.count("\n") for _, text in rows[:-1])


def test_inch_marks_are_not_quotes(read):
    assert read('a,y\npipe 5",1\nrod,2\npipe 6",3\n')["a"].to_list() == [
        'pipe 5"',
        "rod",
        'pipe 6"',
    ]


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i + 1, 1, row)
    return path


def test_a_workbook_keeps_every_digit(read, tmp_path):
    rows = [(1.23456789e-12, datetime.datetime(2024, 2, 1), True, 1), (2e15, None, False, 2)]
    sheet = [["Title"], [], ["a", "t", "flag", "y"], *rows]
    assert (
        read(write_workbook(tmp_path / "t.XLSX", notes=[["See next"]], data=sheet)).rows() == rows
    )


def test_decimal_commas_in_a_workbook_do_not_scale_its_true_numbers(read, tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", data=[["a", "y"], ["1,5", 1.234], ["2,5", 2.345]])
    with pytest.raises(ValueError, match="--decimal"):
        read(path)


def test_choosing_a_sheet(read, tmp_path):
    first, second = [["a", "y"], [1, 2], [3, 4]], [["a", "y"], [5, 6], [7, 8], ["?!", 9]]
    path = write_workbook(tmp_path / "t.xlsx", May=first, June=second)
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert read(path, sheet="may").rows() == [(1, 2), (3, 4)]
    with pytest.raises(ValueError, match="row 5, column 'a'"):
        read(path, sheet="2")


def test_a_folder_of_parquet_files(read, tmp_path):
    folder = tmp_path / "above=9"
    for part, site in [(2, "east"), (10, "east"), (1, "west")]:
        (folder / f"site={site}").mkdir(parents=True, exist_ok=True)
        rows = pl.DataFrame({"a": [part], "t": [datetime.date(2024, 1, part)], "y": [0.5]})
        rows.write_parquet(folder / f"site={site}" / f"part[{part}].parquet")
    table = read(folder)
    assert table.columns == ["a", "t", "site", "y"]
    assert table["a", "site"].rows() == [(2, "east"), (10, "east"), (1, "west")]
    assert table["t"][0] == datetime.datetime(2024, 1, 2)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_damaged_file_is_named(read, tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text(CLEAN)
    with pytest.raises(ValueError, match=f"t.{suffix}: "):
        read(tmp_path / f"t.{suffix}")


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/t.csv", content)
        archive.writestr("__MACOSX/folder/._t.csv", "")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("ZIP", zipped)],
)
def test_compressed_text(read, tmp_path, suffix, pack):
    path = tmp_path / f"t.csv.{suffix}"
    for encoding in "utf-8", "utf-16":
        path.write_bytes(pack(EUROPEAN.encode(encoding)))
        assert_frame_equal(read(path), EXPECTED)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read(path)


def test_feather_and_matlab(read, tmp_path):
    EXPECTED.write_ipc(tmp_path / "t.feather", compression="lz4")
    assert_frame_equal(read(tmp_path / "t.feather"), EXPECTED)
    columns = {name: EXPECTED[name].to_numpy() for name in EXPECTED.columns}
    for variables in columns | {"rate": 50}, {"run": columns}:
        scipy.io.savemat(tmp_path / "t.mat", variables)
        assert_frame_equal(read(tmp_path / "t.mat"), EXPECTED)
    for X in (numbers := EXPECTED["a", "b"].to_numpy()), numbers.T:
        scipy.io.savemat(tmp_path / "t.mat", {"X": X, "y": columns["y"]})
        assert (
            read(tmp_path / "t.mat").rename({"X_1": "a", "X_2": "b"}).equals(EXPECTED.drop("kind"))
        )


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["a b y", "# a b y", "#a b y", "# a b y\n# ----"])
def test_comments_of_any_length_and_in_any_place(read, separator, header):
    notes = '# Here y, "the flow, is in l/s\n# Of y today\n\n' * 150
    table = "\n1 2 3\n4 5 6\n#\n7 8 9\n"
    lines = header.replace("a b y", "a b y".replace(" ", separator)) + table.replace(" ", separator)
    content = notes + lines.replace("#\n", "# pump was off\n") + "# end\n"
    assert read(content).rows() == [(1, 2, 3), (4, 5, 6), (7, 8, 9)]


def test_a_hash_that_is_no_comment(read):
    labelled = "#,a,y\n" + "".join(f"#{i % 2},{i % 7},{i % 5}\n" for i in range(300))
    assert read(labelled).shape == (300, 3)
    assert read(labelled.replace("#,a,y", "n,a,y,Remark") + "#1,2,3,odd\n").shape == (301, 4)
    assert read("a,y\n1,2\n#N/A,3\n5,1\n")["a"].to_list() == [1, None, 5]
    with pytest.raises(ValueError, match="no column 'y'"):
        read("#  y  std dev\n1 2 3 4\n5 6 7 8\n")


def test_names_and_cells_that_differ_in_number(read):
    rows = [(1, 2), (3, 4), (5, 9)]
    assert read("a\ty\tRemark\n1\t2\n3\t4\n5\t9\n").rows() == rows
    assert read("a,y,Remark\n1,2\n3,4,odd\n5,9\n")["Remark"].to_list() == [None, "odd", None]
    assert read("a;y;,,,,\n1;2;,,\n3;4;,,,\n5;9;\n;;,,,,\n").rows() == rows
    assert read('"a" "y"\n"1" 1 2\n"2" 3 4\n"3" 5 9\n')["a", "y"].rows() == rows


def test_advice_covers_every_faulty_line_at_once(read, small_blocks):
    lines = ["a,y", *(f"{i % 7},{i % 5}" for i in range(40))]
    for fault in "lost", "lost,1":
        faulty = [fault if i in (20, 30, 31, 32) else line for i, line in enumerate(lines, 1)]
        with pytest.raises(ValueError, match=r"line 20.* 3 more.* --skip-rows 20,30-32"):
            read("\n".join(faulty))
    with pytest.raises(ValueError, match="39 more are wrong too; correct the file"):
        read("a,y\n" + "7,8,9\n" * 40)


def test_too_many_columns_are_refused_before_they_are_split(read, monkeypatch):
    monkeypatch.setattr(delimited, "_split", None)
    with pytest.raises(ValueError, match="100,001 columns"):
        read("x," * 100_001 + "y\n" + ("1," * 100_001 + "1\n") * 2)


def test_compact_times_and_times_of_day(read):
    table = read("t,at,y\n20180101:0000,9:30 PM,1\n20180102T013005,18.00.05,2\n,,3\n")
    assert table["t"][:2].to_list() == [
        datetime.datetime(2018, 1, 1),
        datetime.datetime(2018, 1, 2, 1, 30, 5),
    ]
    assert table["at"].dt.total_seconds().to_list() == [77400, 64805, None]
    assert read("a,y\n1,1:00:30\n2,26:00\n")["y"].to_list() == [3630, 93600]
    with pytest.raises(ValueError, match=r"line 3.*no time zone"):
        read("t,y\n2024-01-01T12:00Z,1\n2024-01-01T13:00,2\n")


def test_na_is_a_level_only_among_codes(read):
    def levels(*others, **options):
        content = "a,y\n" + "".join(f"{level},1\n" for level in ("NA", *others))
        return read(content, **options)["a"][0]

    assert levels("DE", "ZA") == levels("EMEA", "APAC") == "NA"
    assert levels("oak", "ash") is levels("M", "F") is levels("DE", "ZA", missing=("NA",)) is None
    assert levels("oak", "ash", not_missing=("NA",)) == "NA"


def test_the_quick_way_through_decimal_commas_and_gap_words_is_exact(read, small_blocks):
    early = "1,5;?;v.1;1\n2,5;3;v.2;2\n" * 20
    table = read(f"a;b;c;y\n{early}1.234;n/a;v.3;3\n{early}")
    assert table.rows()[39:42] == [
        (2.5, 3, "v.2", 2),
        (1234, None, "v.3", 3),
        (1.5, None, "v.1", 1),
    ]
