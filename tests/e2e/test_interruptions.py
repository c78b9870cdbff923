"""A pipeline is INTERRUPTED if the exception that ends it came from a lost node."""
from harness.pipelines import approve, await_input, submit

STEP = "sh 'sleep 300'"


def lose_the_runner_under(server, texts):
    server.add_inbound_runner("box", "--executors", str(len(texts)))
    runs = {text: submit(server, text.replace("STEP", STEP)) for text in texts}
    for run in runs.values():
        server.wait_for_output(run, b"+ sleep 300")
    server.ctl("runner", "delete", "box")
    return runs


def test_the_exception_decides_and_not_its_message(server):
    results = {
        "parallel one: { node { STEP } }, two: { echo 'fine' }": "INTERRUPTED",
        "catchError { node { STEP } }": "INTERRUPTED",
        "try { node { STEP } } catch (e) { currentBuild.result = 'FAILURE'; throw e }": "INTERRUPTED",
        "node { try { STEP } catch (e) { sh 'true' } }": "INTERRUPTED",
        "try { node { STEP } } catch (e) { error e.message }": "FAILURE",
        "warnError('gone') { node { STEP } }; error 'its own'": "FAILURE",
    }
    runs = lose_the_runner_under(server, results)
    assert {text: server.finish(run)["result"] for text, run in runs.items()} == results


def test_an_interruption_is_still_one_after_a_restart(server):
    [run] = lose_the_runner_under(server, ["try { node { STEP } } finally { input 'Go on?' }"]).values()
    await_input(server, run)
    server.restart()
    approve(server, run)
    assert server.finish(run)["result"] == "INTERRUPTED"
