import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import rows

from seqtools.errors import InputError
from seqtools.sheets import read_sheet
from seqtools.tables import GzipWriter, guard, read_table, unguard, write_table

PLAIN = ["007", "1-Mar", "NA", "", "a b", 'say "x"', "a,b", "a\tb", "a\nb", "<b>$x$", "+Dox", "-1"]
FORMULAS = ["=1+1", "@SUM(A1)", "-2+cmd|x!A0", "'=quoted"]


def test_names_stay_text(tmp_path):
    path = tmp_path / "t.tsv"
    write_table(path, {"id": PLAIN + FORMULAS, "=n": np.arange(16)})
    assert [row["id"] for row in rows(path)] == PLAIN + [f"'{name}" for name in FORMULAS]
    assert "\n\t3\n" in path.read_text()
    back = read_table(path, text=["id"])
    assert back.to_dict(as_series=False) == {"id": PLAIN + FORMULAS, "=n": list(range(16))}


@given(st.text("'=+-@(|! a"))
def test_the_guard_can_be_undone(name):
    assert unguard(guard(name)) == name
    assert not guard(name).startswith("=")


def test_missing_values_repeated_columns_and_no_rows(tmp_path):
    write_table(tmp_path / "t.tsv", [("x", [0.5, np.nan]), ("x", [None, 2])], decimals=2)
    assert (tmp_path / "t.tsv").read_text() == "x\tx\n0.50\tNA\nNA\t2\n"
    write_table(tmp_path / "t.tsv.gz", {"a": [], "b": []})
    assert gzip.decompress((tmp_path / "t.tsv.gz").read_bytes()) == b"a\tb\n"


@pytest.mark.parametrize(
    "text",
    [
        "sample\tgroup\nwt 1\tcase\n",
        "\ufeffSample,Group\r\n\r\nwt 1, case\r\n,\r\n",
        'My cohort;;\n\nGROUP;"Sample";note\ncase;wt 1;a,b\n# left out\n',
        '#sample   group\n"wt 1"  case',
        "Sample ID,group\rwt 1,case\r",
        "sample_id,sample,group\n7,wt 1,case\n",
    ],
)
def test_sheets_as_people_type_them(tmp_path, text):
    (tmp_path / "s").write_bytes(text.encode())
    sheet = read_sheet(tmp_path / "s", ["sample", "group"], aliases={"sample_id": "sample"})
    assert [(row["sample"], row["group"], row["absent"]) for row in sheet] == [("wt 1", "case", "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,kind\na,b\n", "no header line with the columns sample, group"),
        ("sample,group\n", "no rows"),
        ("sample,group\n\na,\n", "line 3: its group cell is empty"),
        ("sample group\nwt 1 case\n", "line 2: has 3 cells"),
        ("sample,group,Sample\na,b,c\n", "more than one sample column"),
    ],
)
def test_bad_sheets(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sheet(tmp_path / "s", ["sample", "group"])


def test_gzip_bytes_do_not_depend_on_how_writes_are_cut():
    content = np.random.default_rng(1).choice(list(b"ACGT"), 700_000).astype(np.uint8).tobytes()
    packed = set()
    for size in 1000, 77_777, len(content):
        with GzipWriter(file := io.BytesIO()) as writer:
            for start in range(0, len(content), size):
                writer.write(content[start : start + size])
        packed.add(file.getvalue())
    assert [gzip.decompress(each) for each in packed] == [content]
