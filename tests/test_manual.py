"""The manual's links lead somewhere, and its first examples run as written."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import kdstore
from kdstore_client.cli import main
from serving import serve
from web import call

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample, build, local, _, remote = blocks("README.md", "sh")[1].splitlines()
    subprocess.run(["sh", "-c", sample], check=True)
    assert CliRunner().invoke(main, shlex.split(build)[1:]).exit_code == 0
    with serve("towns.h5") as server:
        for question in (local, remote):
            words = shlex.split(question.replace("127.0.0.1:50051", server.address))
            assert re.findall("[A-Z][a-z]+", CliRunner().invoke(main, words[1:]).stdout) == ["Lyon", "Rome"]
        exec(blocks("README.md", "python")[0].replace("127.0.0.1:50051", server.address), names := {})
    assert names["names"].tolist() == [["Lyon", "Rome"]]


def test_the_http_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["sh", "-c", blocks("README.md", "sh")[1].splitlines()[0]], check=True)
    kdstore.build("towns.csv", "towns.h5").close()
    with serve("towns.h5", "--http", 0) as server:
        found = []
        for _, url, *data in map(shlex.split, blocks("docs/http.md", "sh")[1].splitlines()):
            reply = call(server, url.removeprefix("http://127.0.0.1:8080"), data[1].encode() if data else None)
            found.append([record["label"] for record in reply.json])
    assert found == [["Lyon", "Paris"], ["Lyon", "Rome", "Oslo", "Paris"]]


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/python.md", "python")), names := {})
    assert (names["prices"] == names["columns"]["price"][names["rows"]]).all()


def test_the_updating_page(run):
    for line in filter(None, "".join(blocks("docs/updating.md", "sh")).splitlines()):
        words = shlex.split(line, comments=True)
        run(shlex.join(words[1:])) if words[0] == "kdstore" else subprocess.run(["sh", "-c", line], check=True)
    assert [row["name"] for row in run("export stores.h5").rows] == ["Lyon Part-Dieu", "Oslo", "Turin"]
    exec(blocks("docs/updating.md", "python")[0], names := {})
    assert (names["done"].deleted, names["rows"].tolist()) == (1, [1, 2])


def test_the_scipy_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/scipy.md", "python")), names := {})
    assert names["pairs"] and names["clusters"].max() > 0 and kdstore.open("model.h5").info.k == 7
