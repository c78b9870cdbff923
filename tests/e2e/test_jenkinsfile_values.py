"""Groovy's values, where they meet steps and the cell."""
from harness.interpreter import Cell, declarative, stage


def test_collecting_at_every_chance_changes_nothing_that_the_cell_hears(tmp_path, monkeypatch):
    matrix = "matrix { axes { axis { name 'OS'; values 'a', 'b' } }\nstages { %s } }" % stage("one", "sh 'echo $OS'")
    polls = """script { timeout(1) { parallel([1, 2, 3].collectEntries { n ->
        [n, { n.times { sleep 1; echo "> ${readJSON(text: '{"a": [' + n + ']}').a[0]}" } }] }) } }"""
    text = declarative(f"stage('all') {{ {matrix} }}\n" + stage("poll", polls))
    plain = Cell(tmp_path).run(text)
    monkeypatch.setenv("VARROA_GROOVY_STRESS", "1")
    assert Cell(tmp_path).run(text).messages == plain.messages
    assert plain.said == list("123233")


def test_a_run_that_passes_a_limit_still_runs_its_post(tmp_path):
    deep = stage("deep", "script { def f; f = { f() }; f() }", "post { failure { sh 'echo \"> stage\"' } }")
    waiting = stage("waiting", "sleep 1000", "post { always { echo '> other' } }")
    stages = f"stage('both') {{ parallel {{ {waiting} {deep} }} }}\n" + stage("later", "echo '> never'")
    cell = Cell(tmp_path).run(declarative(stages, "agent any\npost { failure { echo '> pipeline' } }"))
    assert cell.said == ["stage", "other", "pipeline"]
    assert cell.result == "FAILURE" and "nested more than 200 deep" in cell.reason
