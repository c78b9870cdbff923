"""How a script's time grows with its collections, and its memory with the documents that it has read."""
import json
import tempfile
import time

from harness.interpreter import Cell

from .measuring import judge, memory_mib

SCRIPTS = {
    "toSet": "(1..n).collect { 'n' + it }.toSet()",
    "unique": "(1..n).collect { 'n' + it }.unique()",
    "minus": "def l = (1..n).collect { 'n' + it }; l - l.drop(1)",
    "HashMap": "def m = new HashMap(); n.times { m['k' + it] = it }; n.times { m.remove('k' + it) }",
    "queue": "def q = (1..n) as Queue; while (q) q.poll()",
    "StringBuilder": "def b = new StringBuilder(); n.times { b << (b.length() ? ',' : '') << it }",
}


def milliseconds(directory: str, script: str, items: int) -> float:
    start = time.perf_counter()
    assert Cell(directory).run(f"def n = {items}; 10.times {{ {script} }}").result == "SUCCESS"
    return (time.perf_counter() - start) * 100


def peaks_while_polling(directory: str) -> list[float]:
    document = json.dumps([{"id": n, "name": f"item-{n}", "tags": ["a", "b"]} for n in range(2300)])
    peaks = []
    cell = Cell(directory, {"doc": document}, on_sleep=lambda _: peaks.append(memory_mib(cell.child.process, "VmHWM")))
    assert cell.run("def text = readTrusted('doc'); 1000.times { readJSON text: text; sleep 1 }").result == "SUCCESS"
    return peaks


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for name, script in SCRIPTS.items():
            small, large = (milliseconds(directory, script, items) for items in (5000, 50000))
            judge(f"{name} of 50,000 items ({large:.0f} ms), against 5,000", large / small, most=20)
        peaks = peaks_while_polling(directory)
        judge(f"Memory after 1,000 polls of 120 KB ({peaks[-1]:.0f} MiB), against 100", peaks[-1] / peaks[99], most=1.1)


if __name__ == "__main__":
    main()
