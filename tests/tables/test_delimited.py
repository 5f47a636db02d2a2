import bz2
import csv
import gzip
import io
import lzma
import random

import pytest

from kdstore.errors import DataError, UsageError
from reading import read

CLEAN = "x,y,name\n1.5,2,Zürich\n-3,4.25,São Paulo\n5,6,Oslo\n"
POINTS = [[1.5, 2], [-3, 4.25], [5, 6]]
NAMES = ["Zürich", "São Paulo", "Oslo"]
SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'x,y,name\n"1,5",2,Zürich\n-3,"4,25",São Paulo\n5,6,Oslo\n',
    "tabs": CLEAN.replace(",", "\t"),
    "doubled tabs": CLEAN.replace(",", "\t").replace("5\t6", "5\t\t6"),
    "carets": CLEAN.replace(",", "^"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": '  x    y  name\n1.5    2  Zürich \n -3 4.25  "São Paulo"\n  5    6  Oslo\n',
    "a space after each comma": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "spaces around each comma": 'x , y , name\n"1.5" , 2 , "Zürich"\n-3 , 4.25 , "São Paulo"\n5 , 6 , Oslo\n',
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n-3", "\n\n  \n,,\n-3") + ",,\n\n",
    "a title": "Offices, by city\n\n" + CLEAN,
    "a padded title": "Offices,,\nExported,today,\n,,\n" + CLEAN,
    "comments": '# made in 2024, by "us\n# 1,2\n' + CLEAN,
    "a commented header": "# from savetxt\n# " + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spare separators": CLEAN.replace("\n", ",\n"),
    "spare separators below the header": CLEAN.replace("\n", ",\n").replace("name,", "name"),
    "a typographic minus": CLEAN.replace("-", "\u2212"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "hundreds of comments": "# words, words\n" * 700 + CLEAN,
    "closing comments": CLEAN + "%\n# the end, at last\n\x1a",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_alike(saved, spelling):
    table = read(saved(SPELLINGS[spelling]))
    assert (table.source.coords, table.points, table.cells) == (("x", "y"), POINTS, {"name": NAMES})


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1,2\n", [[1, 2]]),
        ("1.5\n2.5\n", [[1.5], [2.5]]),
        ("depth\n1.5\n2.5\n", [[1.5], [2.5]]),
        ("A survey\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("# made by me\n1 2 3\n4 5 6\n", [[1, 2, 3], [4, 5, 6]]),
        ("1.5\t2 3\n4 5\t6\n7\t8\t9\n", [[1.5, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("#f00,1,2\n#0f0,3,4\n", [[1, 2], [3, 4]]),
        ("a,1,2\n#0f0,3,4\n", [[1, 2], [3, 4]]),
        (",0,1\n0,0.5,1.5\n1,2.5,3.5\n", [[0.5, 1.5], [2.5, 3.5]]),
        ('"a" "b"\n"1" 0.5 1\n"2" 2.5 3\n"3" 7 4\n', [[0.5, 1], [2.5, 3], [7, 4]]),
        ("1,5;2,5\n3,5;4\n", [[1.5, 2.5], [3.5, 4]]),
        ("lat;lon\n48.857;2.352\n", [[48.857, 2.352]]),
        ("1,5 2,5\n3,5 4\n", [[1.5, 2.5], [3.5, 4]]),
        ("x,y,n\n1,2,a;b;c;d\n3,4,e;f;g;h\n", [[1, 2], [3, 4]]),
        ("x;y;n\n1;2;a, b, c, d\n3;4;e, f, g, h\n", [[1, 2], [3, 4]]),
        ("x\ty\tn\n1\t2\ta,b,c,d\0\n3\t4\te,f,g,h\n", [[1, 2], [3, 4]]),
        pytest.param(f"{'a' * 200_000},1,2\nb,3,4\n", [[1, 2], [3, 4]], id="a long cell"),
    ],
)
def test_no_row_is_taken_for_a_header_or_title(saved, text, points):
    assert read(saved(text)).points == points


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,?\n5,6\n", r"t.csv, line 4, column 2 \('b'\): '\?' is not a finite number"),
        ("a,b\n1,2\n3,\n5,6\n", "line 3, column 2.*empty"),
        ("a,b\n1,nan\n3,4\n", "line 2, column 2"),
        ("a,b\n1,1e200\n3,4\n", "line 2, column 2.*outside"),
        ("?,?\n1,2\n3,4\n", "line 1, column 1"),
        ("?,2\n1,2\n3,4\n", "line 1, column 1"),
        ("1,2\n1,2,3\n4,5,6\n7,8,9\n", "line 1 has 2 cells, not 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells, not 2"),
        ("a,b,c\n1,2\n3,4\n", "line 2 has 2 cells, not 3"),
        ('a,b,c\n1,2,"two\nlines"\n3\n4,5,x\n', "line 4 has 1 cell, not 3"),
        ('a,b,c\n1,2,x\n3,4,"open\n5,6,y\n', "line 3 opens a quote"),
        ('a,b\n"1,234.5",2.5\n"2,345.5",3\n', "(?s)line 2, column 1.*thousands.*decimal='.'"),
        ("a;b\n1,5;2,5\n1.234;3,5\n", "(?s)line 3, column 1.*decimal=','"),
        ("n,a,b\np,1,2\nq,3,5\nTotal,4,7\n", "line 4 is a row of totals"),
        ("lat,lon\n35.7,139.7\n139.7,35.7\n", "line 3 has latitude 139.7.*swapped"),
        ("a,b\nc,d\n1,2\n3,4\n", "line 2, column 1"),
        ("Paris,,\nRome,41.9,12.5\nOslo,59.9,10.8\n", "line 1, column 2.*empty"),
        ("town,state,a,b\nBoise,ID,,\nReno,NV,3.5,4\nOrem,UT,5,6.5\n", r"line 2, column 3 \('a'\).*empty"),
        ("a,b,c\n,,class\n1,2,3\n4,5,6\n", r"line 2, column 1 \('a'\)"),
        ("a,b\nc,d\n", "no column of numbers"),
        ("a,b\n", "no data rows"),
        ("", "no data rows"),
    ],
)
def test_bad_input_is_named(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved(text))


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("a\tb\n1,234\t5\n2,345\t7\n", "decimal='.'"),
        ("0,1\n0.5,1.5\n2.5,3.5\n", "header=True"),
        ("name,2019\na,1\n", "header=True"),
    ],
)
def test_an_ambiguous_file_asks(saved, text, option):
    with pytest.raises(UsageError, match=option):
        read(saved(text))


def test_options_override_each_guess(saved):
    path = saved('1:2:3\n2019:2020:n\n1,234:2:"Łódź\n'.encode("cp1250"))
    table = read(path, encoding="cp1250", delimiter=":", quote="none", decimal=",", header=True, skip_lines=1)
    assert (table.source.coords, table.points, table.cells) == (("2019", "2020"), [[1.234, 2]], {"n": ['"Łódź']})
    with pytest.raises(DataError, match=r"(?s)line 3.*encoding="):
        read(path, encoding="utf-8")
    with pytest.raises(UsageError, match="no option 'seperator'"):
        read(path, seperator=";")


def test_skipped_rows_keep_the_others_numbers(saved):
    table = read(saved("lat,lon,n\n1,2,5\n?,2,x\n\n3\n95,0,y\n4,inf,z\n5,6,7\n"), label="none", skip_bad_rows=True)
    assert (table.points, table.rows, table.cells) == ([[1, 2], [5, 6]], [0, 5], {"n": [5, 7]})
    assert (table.source.row_count, table.source.skipped.count) == (6, 4)


@pytest.mark.parametrize("seed", range(8))
def test_cells_and_lines_survive_any_cut_into_blocks(saved, small_blocks, seed):
    chance = random.Random(seed)
    notes = [
        "n" + "".join(chance.choices(["a", ",", '"', "\n", "\r\n", " ", "é"], k=chance.randrange(9)))
        for _ in range(300)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["x", "y", "note"], *([row, 0.5, note] for row, note in enumerate(notes))])
    table = read(saved(text.getvalue()), label="none", encoding="utf-8")
    assert (table.cells["note"], table.points) == (notes, [[row, 0.5] for row in range(300)])
    line = text.getvalue().count("\n") + 1
    with pytest.raises(DataError, match=f"line {line}, column 1"):
        read(saved(text.getvalue() + "?,1,z\n"), label="none", encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "last", "first", "final"),
    [
        ("n", "12", 1, 12),
        ("n", "", 1, None),
        ("n", "1.5", 1.0, 1.5),
        ("n", "1e-05", 1.0, 1e-5),
        ("n", "9007199254740993", 1, 9007199254740993),
        *[("n", text, "1", text) for text in ("A12", "007", "1e5", "NA", "null", "+1", "0x10", "9" * 20, " a ")],
        *[("label", text, "1", text) for text in ("007", "1e5", "NA", "yes", "nan")],
        ("id", "1.10", "1", "1.10"),
    ],
)
def test_the_last_row_can_still_change_a_columns_type(saved, small_blocks, name, last, first, final):
    cells = read(saved(f"x,y,{name}\n" + "1,2,1\n" * 100 + f"3,4,{last}\n"), coords="x,y").cells[name]
    assert repr((cells[0], cells[-1])) == repr((first, final))


def test_two_classes_never_become_one_number(saved):
    assert read(saved("x,y,label\n1,2,1.1\n3,4,1.10\n")).cells["label"] == ["1.1", "1.10"]
    assert read(saved("x,y,label\n1,2,1.1\n3,4,2.50\n")).cells["label"] == [1.1, 2.5]


def test_utf8_may_start_as_ascii(saved, small_blocks):
    assert read(saved('"x","y","n"\n' + "0.25,0.5,a\n" * 100 + "3,4,Łódź\n")).cells["n"][-1] == "Łódź"


def test_a_long_id_beside_a_fraction_stays_text(saved):
    assert read(saved("x,y,n\n1,2,9007199254740993\n3,4,0.5\n"), coords="x,y").cells["n"] == ["9007199254740993", "0.5"]


@pytest.mark.parametrize("options", [{}, {"header": False}])
def test_a_first_row_without_coordinates_keeps_its_number(saved, options):
    table = read(saved("Paris,,\nRome,41.9,12.5\nOslo,59.9,10.8\n"), skip_bad_rows=True, **options)
    assert (table.rows, table.source.row_count) == ([1, 2], 3)


@pytest.mark.parametrize("mark", [",", "\t"])
@pytest.mark.parametrize(
    "aliases",
    [
        ["a", '"opens', "b", 'in"side', "c"],
        ["a", '"opens', "b", 'closes"', "c"],
        ["a", '"opens', "b", "c", "d"],
        ["a", '"Old" Ash', "b", "c", "d"],
        ['"opens', "a", "b", 'in"side', "c"],
    ],
)
@pytest.mark.parametrize("padding", [0, 60])
def test_a_stray_quote_merges_and_alters_nothing(saved, small_blocks, mark, aliases, padding):
    aliases = ["plain"] * padding + aliases
    rows = [["alias", "x", "y"], *([alias, f"{row}.5", "2"] for row, alias in enumerate(aliases))]
    path = saved("".join(mark.join(row) + "\n" for row in rows))
    line = 2 + next(row for row, alias in enumerate(aliases) if alias.startswith('"'))
    with pytest.raises(UsageError, match=f"line {line}") as stop:
        read(path)
    assert stop.value.choices[0] == {"quote": "none"}
    assert read(path, quote="none").cells == {"alias": aliases}


def test_a_quoted_cell_that_looks_like_rows_can_be_insisted_on(saved):
    assert read(saved('n,x,y\n"a,1,2\nb",3,4\nc,5,6\nd,7,8\n'), quote='"').cells == {"n": ["a,1,2\nb", "c", "d"]}


@pytest.mark.parametrize("padding", [0, 60])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_an_encoding_is_never_guessed(saved, small_blocks, padding, name):
    header, row = ("x,y,n\n", "1,2,{}\n") if name == "t.csv" else ("\n", '{{"x": 1, "y": 2, "n": "{}"}}\n')
    path = saved((header + row.format("Oslo") * padding + row.format("Tromsø")).encode("cp1252"), name)
    with pytest.raises(UsageError, match=rf"line {padding + 2} .*Troms\\xf8") as stop:
        read(path)
    assert stop.value.choices[0] == {"encoding": "cp1252"}
    assert read(path, encoding="cp1252").cells["n"][-1] == "Tromsø"


@pytest.mark.parametrize("count", [3, 500])
@pytest.mark.parametrize("summed", ["coordinates", "another column"])
def test_a_row_of_totals_is_refused_at_any_length(saved, small_blocks, count, summed):
    rows = "n,x,y,people\n" + "".join(f"p{row},{row - 1},2.5,7\n" for row in range(count))
    totals = f"{sum(range(-1, count - 1))},{2.5 * count}," if summed == "coordinates" else f"1,2.5,{7 * count}"
    with pytest.raises(DataError, match=f"line {count + 2} is a row of totals"):
        read(saved(f"{rows}Total,{totals}\n"))
    assert len(read(saved(f"{rows}Total,1,2.5,7\n")).points) == count + 1


@pytest.mark.parametrize("x", ["1", "1.5"])
def test_a_comma_in_a_stored_cell_is_no_decimal_mark(saved, x):
    assert read(saved(f'x,y,n\n{x},2,"3,10"\n3,4,"3,1"\n')).cells == {"n": ["3,10", "3,1"]}


@pytest.mark.parametrize("padding", [0, 80])
@pytest.mark.parametrize(
    ("header", "plain", "rows", "mark", "points"),
    [
        ("x;y\n", "1;2\n", "1.234;950\n12.000;2.500\n", ",", [[1234, 950], [12000, 2500]]),
        ("x,y,note\n", "1,2,\n", '"1,234",5,"1,2"\n"2,345",7,\n', ".", [[1234, 5], [2345, 7]]),
    ],
)
def test_thousands_or_decimals_is_asked(saved, small_blocks, padding, header, plain, rows, mark, points):
    path = saved(header + plain * padding + rows)
    with pytest.raises(UsageError, match="thousands") as stop:
        read(path)
    assert stop.value.choices[0] == {"decimal": mark}
    assert read(path, decimal=mark).points[padding:] == points


def test_a_stored_point_between_semicolons_is_no_sure_fraction(saved):
    assert read(saved("x;y;n\n1;2;1.200\n3;4;87\n")).cells == {"n": ["1.200", "87"]}
