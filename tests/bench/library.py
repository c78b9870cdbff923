"""What a library of 400 files adds to a run, once the cell has a mirror of it."""
import random
import string

from harness.git import GitServer
from harness.server import Server, manifest

from .measuring import Api, compare, judge, open_lab

FILES, METHODS, REACHED = 400, 8, 20
METHOD = """
    /** {words} */
    def part{k}Of{n}(Map options = [:]) {{
        def output = script.sh(script: "make ${{options.goal ?: 'all'}} PART={k}", returnStdout: true)
        return output.readLines().findAll {{ it.endsWith('.o') }}.collect {{ it.trim() }}
    }}
"""


def library() -> dict[str, str]:
    """Half are variables, each of which makes a class. The first few call one another."""
    files, chance = {}, random.Random(1)
    # With these the text compresses no better than a real library's.
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(4000)]

    def methods(n: int) -> str:
        return "".join(METHOD.format(k=k, n=n, words=" ".join(chance.choices(words, k=25))) for k in range(METHODS))

    for n in range(FILES // 2):
        files[f"src/acme/Tool{n}.groovy"] = f"package acme\nclass Tool{n} {{\n def script\n{methods(n)}}}\n"
        onward = f"step{n + 1}()" if n + 1 < REACHED // 2 else ""
        call = f"def call() {{ def tool = new acme.Tool{n}(script: this); if (env.NEVER) tool.part0Of{n}(); {onward} }}"
        files[f"vars/step{n}.groovy"] = call + methods(n).replace("script.sh", "sh")
    return files


def main() -> None:
    with open_lab() as lab:
        server, host = Server(lab), GitServer(lab)
        server.ctl("team", "create", "payments")
        server.ctl(
            "library",
            "create",
            "payments/small",
            "--repo",
            host.add("small", {"vars/step0.groovy": "def call() {}"}).url,
        )
        server.ctl("library", "create", "payments/large", "--repo", host.add("large", library()).url)
        api, contenders = Api(server), {}
        for title, name in [("no library", None), ("a library of 1 file", "small"), (f"of {FILES} files", "large")]:
            script = f"@Library('{name}') _\nstep0()" if name else "echo 'a'"
            api.apply([manifest("Pipeline", name or "none", "team-payments", spec={"script": script})])
            contenders[title] = lambda job=name or "none": api.finish(api.submit(pipeline=job, command=None))
        none, _, large = compare("A pipeline that needs no node", contenders, 3, 20).values()
        judge(f"{FILES} files add", large - none, "ms", most=50)


if __name__ == "__main__":
    main()
