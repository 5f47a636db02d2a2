"""Building, and what commands do to files."""

import gzip
import json
from pathlib import Path

import pytest

import kdstore

TABLE = "id,a,b,kind\n1,1,2,p\n2,3,5,q\n3,6,7,p\n"


@pytest.fixture
def built(run):
    Path("t.csv").write_text(TABLE)
    return run("build t.csv -o t.h5 --leaf-size 1")


def test_build_says_what_it_took(built):
    assert built.stdout == ""
    for line in ("Coordinates: 'a', 'b' (2-D, minkowski)", "Label: 'kind'", "Stored: 'id'", "3 points, 2 classes"):
        assert line in built.stderr


def test_build_options_reach_the_index(run):
    run("build - -o t.h5 --p 1 --period 10 --split cycle --keep none --label none --memory 64MB", input=TABLE)
    info = kdstore.open("t.h5").info
    assert (info.p, info.period, info.split, info.columns, info.label) == (1, (10, 10), "cycle", {}, None)


def test_a_drowning_column_is_mentioned(run):
    assert "--scale standard" in run("build - -o t.h5", input="a,b\n0.5,0\n1,5000\n").stderr


def test_a_bad_row_leaves_no_output(run, built):
    Path("t.csv").write_text(TABLE.replace("3,5", "3,?"))
    before = sorted(Path().iterdir())
    assert "t.csv, line 3, column 3" in run("build t.csv -o new.h5", 1).stderr
    assert "t.csv, line 3, column 3" in run("query t.h5 t.csv -o out.csv", 1).stderr
    assert sorted(Path().iterdir()) == before
    assert "Skipped 1 bad row" in run("build t.csv -o new.h5 --skip-bad-rows").stderr
    result = run("query new.h5 t.csv --skip-bad-rows")
    assert [(row["query"], row["row"]) for row in result.rows] == [("0", "0"), ("2", "2")]
    assert [(row["query"], row["row"]) for row in run("query new.h5 --self").rows] == [("0", "2"), ("2", "0")]


@pytest.mark.parametrize(
    "command", ["query t.h5 t.csv -o t.csv", "query t.h5 t.csv -o t.h5 --format csv", "info t.h5 -o t.h5"]
)
def test_results_never_replace_an_input(run, built, command):
    run(command, 2)
    assert (Path("t.csv").read_text(), len(kdstore.open("t.h5"))) == (TABLE, 3)


def test_the_name_chooses_the_format(run, built):
    run("count t.h5 --point 1,2 -r 0 -o out.jsonl.gz")
    assert gzip.decompress(Path("out.jsonl.gz").read_bytes()) == b'{"query": 0, "count": 1}\n'
    run("count t.h5 --point 1,2 -r 0 -o out.xlsx", 2)


def test_the_tree(run, built):
    nodes = json.loads(run("info t.h5 --tree 1 --format json").stdout)["tree"]
    assert [(node["depth"], node["points"]) for node in nodes] == [(0, 3), (1, 2), (1, 1)]
    assert "\n  1 point, leaf\n" in run("info t.h5 --tree 1").stdout


def test_verify(run, built):
    assert run("verify t.h5").stdout == "t.h5 is sound\n"
    Path("cut.h5").write_bytes(Path("t.h5").read_bytes()[:-9])
    assert "cut.h5" in run("verify cut.h5", 1).stderr


def test_names_cannot_steer_a_terminal(run):
    result = run("build - -o t.h5", input="a\x1b[2J,b\n1,2\n3,4.5\n", color=True)
    errors = run("query t.h5 '\x1b[2J' ", 1, color=True)
    assert "\x1b" not in result.output + errors.output + run("info t.h5 --tree 1", color=True).output


def test_float64_survives_the_command_line(run):
    run("build - -o t.h5", input="3948996.0\n3948996.1\n")
    assert run("query t.h5 --point 3948996.09").rows[0]["row"] == "1"


def test_a_comma_in_a_filter_has_one_reading(run):
    def names(test, code=0):
        result = run(f"query t.h5 --point 0,0 -k 9 --where '{test}'", code)
        return [row["label"] for row in result.rows] if not code else result.stderr

    run("build - -o t.h5", input='x,y,name\n0,0,"Washington, D.C."\n1,0,Washington\n2,0,"Bonn, DE"\n3,0,Rome\n')
    assert names("name=Bonn, DE") == ["Bonn, DE"]
    assert names("name=Rome,Washington") == ["Washington", "Rome"]
    assert 'name="Washington, D.C."' in names("name=Washington, D.C.", 2)
    assert names('name="Washington, D.C."') == ["Washington, D.C."]
    assert names("name=a\rb") == []
    assert "too large" in names("x>" + "9" * 400, 2)


def test_the_formula_guard_can_be_turned_off(run):
    run("build - -o t.h5", input='x,y,name\n0,0,"=1,2"\n')
    labels = [run(f"query t.h5 --point 0,0 {option}").rows[0]["label"] for option in ("", "--no-formula-guard")]
    assert labels == ["'=1,2", "=1,2"]
