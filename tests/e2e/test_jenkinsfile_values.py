"""Groovy's values, where they meet steps and the cell."""
from harness import pipelines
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


def test_data_is_read_as_jenkins_reads_it_and_parameters_hide_no_class(tmp_path):
    script = """
        import net.sf.json.*
        JSON doc = readJSON text: '{"name":"app","tags":["a"],"n":null}'
        echo "> ${doc.n == null} ${doc.n instanceof JSONNull} ${doc.toString()} ${doc.tags.toString()}"
        echo "> ${doc.has('x')} ${doc.optString('x', 'none')} ${doc.getJSONArray('tags').getString(0)}"
        def conf = readYaml text: 'deploy: off\\nlimit: 1_000'
        echo "> $conf ${new org.yaml.snakeyaml.Yaml().load('a: [no]')} ${String.format('%s', [a: 1])}"
        echo "> $Path ${Duration.toInteger() + 1} ${org.apache.commons.lang.StringUtils.substringAfter(Path, '/')}"
        Thread.sleep(5)
    """
    cell = Cell(tmp_path).run(script, environment={"Path": "a/b/c", "Duration": "4"})
    assert cell.said == [
        'false true {"name":"app","tags":["a"],"n":null} ["a"]',
        "false none a",
        "[deploy:false, limit:1000] [a:[false]] {a=1}",
        "a/b/c 5 b/c",
    ]
    assert [request["ms"] for request in cell.sent("sleep")] == [5]


def test_parsers_need_nothing_that_the_sandbox_withholds(tmp_path):
    script = "echo '> ' + [new XmlSlurper(), new XmlParser()].collect { it.parseText('<a>x</a>').text() }"
    assert Cell(tmp_path).run(script).said == ["[x, x]"]


def test_the_cell_tells_the_rules_of_a_time_zone(server):
    script = """
        def at = { new Date(1720000000000).format('HH:mm z', TimeZone.getTimeZone(it)) }
        echo "> ${['Europe/Paris', 'America/Chicago', '../../../etc/localtime', 'Europe/Paris'].collect(at)}"
    """
    assert pipelines.said(pipelines.run(server, script).stdout) == ["[11:46 CEST, 04:46 CDT, 09:46 GMT, 11:46 CEST]"]
