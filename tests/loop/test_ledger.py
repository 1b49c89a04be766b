import csv
import json
from pathlib import Path

import pytest

from lanewise.chips import CHIPS
from lanewise.errors import CannotRun
from lanewise.sources import Source
from workflows.loop.candidates import Figure
from workflows.loop.contract import settle_contract
from workflows.loop.ledger import open_ledger
from workflows.loop.page import page
from workflows.tree import Tree, is_candidate

HOSTILE = '=HYPERLINK("x")\u2028<script>alert(1)</script>'


@pytest.fixture
def filled(tmp_path):
    with open_ledger(tmp_path) as ledger:
        first = ledger.add(Source(Path("/k.py"), "a = 1\n"), "p", None, "user", "The original")
        second = ledger.add(Source(Path("/k.py"), "a = 2\n"), "p", first.id, "model", HOSTILE)
        for at, each in enumerate((first, second), 1):
            figure = Figure(value=1e-3 / at, unit="seconds", origin="estimate", flops=1e10, dram_bytes=1e8 / at)
            ledger.update(each, figure=figure, decision="promoted", why=HOSTILE)
    return tmp_path


def test_it_opens_again_whole_with_keys_that_it_does_not_know(filled):
    path = filled / "candidates.jsonl"
    path.write_text(path.read_text().replace('"version":1', '"version":1,"note":"mine"', 1))
    with open_ledger(filled) as ledger:
        assert ledger.add(Source(Path("/k.py"), "a = 2\n"), "p", None, "tune", "Again").title == HOSTILE
        assert ledger.add(Source(Path("/k.py"), "a = 3\n"), "p", None, "tune", "New").id == "c0003"
    assert json.loads(path.read_text().split("\n")[0])["note"] == "mine"


@pytest.mark.parametrize(("line", "cause"), [('{"version": 2}', "later Lanewise"), ('{"id": "c', "not a candidate")])
def test_a_line_that_cannot_be_read_is_named_and_kept(filled, line, cause):
    path = filled / "candidates.jsonl"
    path.write_text(text := path.read_text() + line)
    with pytest.raises(CannotRun, match=f"candidates.jsonl:3 is .*{cause}"), open_ledger(filled):
        pass
    assert path.read_text() == text


def test_a_second_run_is_kept_out(filled):
    with open_ledger(filled), pytest.raises(CannotRun, match="Another run"), open_ledger(filled):
        pass


def test_a_folder_with_a_plan_of_its_own_is_not_taken_over(lanewise):
    lanewise.write("docs/plan.md", "Mine")
    with pytest.raises(CannotRun, match="no task workspace"), open_ledger(lanewise.folder):
        pass


def test_an_edited_candidate_loses_its_evidence(filled):
    (filled / "runs/c0002/k.py").write_text("a = 9\n")
    with open_ledger(filled) as ledger, pytest.raises(CannotRun, match="not the text that was checked"):
        ledger.text_of(ledger.candidates["c0002"])


def test_text_stays_text_in_the_table_and_the_page(filled):
    with (filled / "benchmark.csv").open(newline="") as table:
        assert [row["title"] for row in csv.DictReader(table)] == ["The original", f"'{HOSTILE}"]
    with open_ledger(filled) as ledger:
        html = page("<k>.py", CHIPS["tpu-v6e"], list(ledger.candidates.values()))
    assert (html.count("<svg"), html.count("<circle"), "<script" in html, "<k>" in html) == (2, 4, False, False)


def test_candidates_are_out_of_the_watchers_reach(filled):
    (filled / "own.py").write_text("")
    assert list(Tree(filled).sources()) == [filled / "own.py"]
    assert is_candidate(filled / "runs/c0001/k.py")


def test_a_contract_keeps_the_users_edits_until_a_flag_overrules_them(tmp_path):
    settle_contract(tmp_path, {"objective": 'Say "é"'})
    path = tmp_path / "contract.toml"
    path.write_text(edited := path.read_text().replace("0.02", "0.1") + "# Mine.\n")
    assert (settle_contract(tmp_path, {}).least_gain, path.read_text()) == (0.1, edited)
    contract = settle_contract(tmp_path, {"goal": 2})
    assert (contract.objective, contract.least_gain, contract.goal) == ('Say "é"', 0.1, 2)
    path.write_text("gaol = 1")
    with pytest.raises(CannotRun, match="`gaol` is not a setting"):
        settle_contract(tmp_path, {})
