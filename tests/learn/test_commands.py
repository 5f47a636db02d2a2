import csv
import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import kdstore
from kdstore_client.cli import main
from serving import serve

PUBLISHED = [98.00, 97.38, 97.83, 97.61, 97.89, 97.77, 97.66, 97.66, 97.72, 97.55, 97.89]


def run(command, code=0, **options):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def report(command):
    return json.loads(run(f"{command} --format json").stdout, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def small_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text("x,y,label\n0,0,=a\n1,0,=a\n?,0,b\n2,0,b\n5,5,\n9,9,b\n9,8,b\n")
    (tmp_path / "test.csv").write_text("label,y,x\n=a,0,0\nb,0,1\nb,9,9\n\x1bc,9,9\n")
    kdstore.build("train.csv", "small.h5", skip_bad_rows=True)


def test_optdigits_gives_the_published_figures(data):
    run(f"build '{data}/optdigits.tra' -o digits.h5 --label last")
    found = [report(f"evaluate digits.h5 '{data}/optdigits.tes' -k {k}")["accuracy"] for k in range(1, 12)]
    assert [round(100 * accuracy, 2) for accuracy in found] == PUBLISHED


def test_evaluate_in_each_format():
    found = report("evaluate small.h5 test.csv -k 1")
    assert (found["accuracy"], found["classes"]) == (0.5, ["=a", "b", "\x1bc"])
    assert (found["precision"], found["recall"]) == ([0.5, 0.5, None], [1, 0.5, 0])
    assert found["confusion"] == [[1, 0, 0], [1, 1, 0], [0, 1, 0]]
    piped = run("evaluate small.h5 - -k 1", input="label,y,x\n=a,0,0\nb,0,1\n")
    assert (
        piped.stdout == "label,support,precision,recall,accuracy,as_=a,as_b\n'=a,1,0.5,1.0,0.5,1,0\nb,1,,0.0,0.5,1,0\n"
    )
    text = run("evaluate small.h5 test.csv -k 1 --format table").stdout
    assert text.startswith("accuracy 50.00% (2 of 4), k=1\n")
    assert text.splitlines()[-1].split() == [r"\x1bc", "0", "1", "0"]


def test_evaluate_lists_mistakes_where_classes_are_many():
    kdstore.build(range(2000), "many.h5", labels=range(2000))
    assert report("evaluate many.h5 -k 1")["confusion"] is None
    assert run("evaluate many.h5 -k 1 --format table").stdout.splitlines()[-1].split() == ["19", "18", "1"]


def test_tune_in_each_format(data, tmp_path):
    kdstore.build(data / "wine.data", "wine.h5", label=1, scale="standard")
    found = report("tune wine.h5 -k 3 -p 2,inf -p 1 --plot curves.svg")
    first = {"k": 1, "p": 2, "weights": "uniform", "accuracy": 170 / 178, "correct": 170, "best": False}
    assert found["scores"][0] == first
    lines = run("tune wine.h5 -k 3 -p 2,inf,1 --format jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == found["scores"]
    assert (len(found["scores"]), found["best"]["correct"]) == (18, max(score["correct"] for score in found["scores"]))
    assert "p=inf, distance" in (tmp_path / "curves.svg").read_text()
    rows = list(csv.DictReader(run("tune wine.h5 -k 3 --weights distance --folds 5").stdout.splitlines()))
    assert (len(rows), [row["best"] for row in rows].count("true")) == (3, 1)
    advice = run("tune wine.h5 -k 3 -p 2,inf,1 --format table").stdout.split("best: ")[1].split(",")[0]
    assert report(f"evaluate wine.h5 {advice}")["correct"] == found["best"]["correct"]


def test_a_server_scores_as_the_file_does():
    with serve("small.h5") as server:
        for command in ("evaluate {} test.csv -k 2", "evaluate {} -k 9 --max-distance 3", "tune {} --folds 2"):
            assert report(command.format(server.url)) == report(command.format("small.h5"))
        probe = f"main({['evaluate', server.url, 'test.csv']}, standalone_mode=False); exit('llvmlite' in sys.modules)"
        subprocess.run([sys.executable, "-c", f"import sys; from kdstore_client.cli import main; {probe}"], check=True)


def test_plot_replaces_only_a_file_that_was_named(tmp_path):
    run("plot small.h5 --axes y,x --point 1,1 -k 2 --regions")
    first = (tmp_path / "small.png").read_bytes()
    assert "-o small.png" in run("plot small.h5", 2).stderr
    run("plot small.h5 -o small.png")
    assert (tmp_path / "small.png").read_bytes() != first


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("evaluate small.h5 other.csv", 1, "no column 'x'"),
        ("evaluate small.h5 test.csv -o test.csv", 2, "would be lost"),
        ("evaluate small.h5 test.csv --label x", 1, "--label"),
        ("evaluate small.h5 -p 0.5", 2, "from 1 to inf"),
        ("evaluate small.h5 -k 0", 2, "x>=1"),
        ("evaluate small.h5 --skip-bad-rows", 2, "no use for skip_bad_rows"),
        ("evaluate bare.h5", 2, "--label"),
        ("tune small.h5 -o small.h5 --format csv", 2, "would be lost"),
        ("tune small.h5 --plot small.h5", 2, ".png or .svg"),
        ("tune small.h5 --plot a.png -o a.png", 2, "its own file"),
        ("plot small.h5 -o nowhere/a.png", 1, "cannot write"),
        ("plot bare.h5", 2, "two coordinates"),
    ],
)
def test_bad_input_names_the_fix(command, code, message, tmp_path):
    (tmp_path / "other.csv").write_text("u,v,label\n1,2,b\n")
    kdstore.build([1, 2], "bare.h5")
    result = run(command, code)
    assert message in result.stderr and not result.stdout
