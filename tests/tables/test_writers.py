import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from kdstore.output.writers import write_table

TEXTS = ['a,"b"', "two\nlines", "\x1b[31m\x9b\u202e", "back\\slash", "é", "", None, "=1+1"]


def written(form, *batches):
    stream = io.BytesIO()
    write_table([{name: pa.array(cells) for name, cells in batch.items()} for batch in batches], stream, form)
    return stream.getvalue()


def csv_rows(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_floats_survive():
    values = np.random.default_rng(0).integers(0, 2**63, 5000).view(float)
    values = [*values[np.isfinite(values)].tolist(), 0.0, 3.0, 1e22, 0.1]
    assert [float(row[0]) for row in csv_rows(written("csv", {"v": values}))[1:]] == values
    assert repr([row["v"] for row in json.loads(written("json", {"v": values}))]) == repr(values)


def test_json_and_parquet_alter_nothing():
    batch = {'"text"': TEXTS, "n": [2**62, None] * 4, "flag": [True, None] * 4}
    expected = pa.table(batch).to_pylist() * 2
    assert json.loads(written("json", batch, batch)) == expected
    assert [json.loads(line) for line in written("jsonl", batch, batch).splitlines()] == expected
    assert pyarrow.parquet.read_table(io.BytesIO(written("parquet", batch, batch))).to_pylist() == expected


def test_json_has_no_nan():
    assert written("jsonl", {"v": [np.nan, np.inf]}) == b'{"v": null}\n' * 2


def test_no_rows():
    nothing = {"a": pa.array([], pa.int64()), "b": pa.array([], pa.large_string())}
    assert [written(form, nothing) for form in ("csv", "table", "jsonl")] == [b"a,b\n", b"a  b\n", b""]
    assert json.loads(written("json", nothing)) == []
    assert json.loads(written("json", nothing, {"a": [1], "b": ["c"]})) == [{"a": 1, "b": "c"}]


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", '=HYPERLINK("a","b")', "-1\n"]
)
def test_formulas_stay_text_in_csv(cell):
    assert csv_rows(written("csv", {cell: [cell, None], "n": [1, 2]})) == [
        ["'" + cell, "n"],
        ["'" + cell, "1"],
        ["", "2"],
    ]


def test_other_text_is_left_alone_in_csv():
    cells = ["+1", "-1.5e3", "-", "+", "a=b", *TEXTS[:5]]
    assert [row[0] for row in csv_rows(written("csv", {"t": cells}))[1:]] == cells


def test_control_characters_do_not_reach_a_terminal():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    for form in ("table", "csv", "jsonl", "json"):
        write_table([{"\x07": pa.array(TEXTS)}], stream := Terminal(), form)
        assert stream.getvalue().decode().replace("\n", "").isprintable()


def test_a_table_is_aligned():
    assert written("table", {"name": ["Rome", None], "n": [1, 200]}) == b"name    n\nRome    1\n      200\n"
