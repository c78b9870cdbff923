"""Working trees that are sent as layers. tests/unit/test_upload.c has the rules of what is sent."""
import os
import random
import shutil
import signal

from harness.git import Link, write_files
from harness.lab import VARROA

LISTING = "find . -type f -printf '%P %m\\n' -exec cksum {} + -o -type l -printf '%P %l\\n' -o -print | LC_ALL=C sort"


def listing(lab, tree):
    return lab.run("sh", "-c", f'cd "$0"; {LISTING}', tree).stdout


def stored(server):
    """The size of each upload, by its file."""
    return {path: path.stat().st_size for path in server.data.glob("uploads/*/*")}


def edit(chance, tree):
    """Puts a file, a link, an empty directory, another path's content or nothing at a random path."""
    path, other = (tree.joinpath(*chance.choices(["a", "a.b", "c d"], k=chance.randint(1, 3))) for _ in range(2))
    moved = tree.with_suffix(".moved")
    if is_move := chance.random() < 0.3 and os.path.lexists(other):
        other.rename(moved)
    for place in reversed([path, *path.parents][: len(path.relative_to(tree).parts)]):
        if place.is_symlink() or place.is_file():
            place.unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = str(chance.random())
    if is_move:
        moved.rename(path)
    elif chance.random() < 0.15:
        path.mkdir()
    else:
        write_files(path.parent, {path.name: chance.choice([text, text, f"#!{text}", "", Link(text), None])})


def test_a_node_gets_the_tree_that_random_edits_made(lab, server):
    server.add_inbound_runner("box")
    assert server.follow("--dir", lab.new_directory("empty"), "--", "ls", "-A").stdout == ""
    chance = random.Random(21)
    tree = write_files(lab.new_directory("tree"), {"large": chance.randbytes(300_000)})
    for turn in range(8):
        for _ in range(6):
            edit(chance, tree)
        before = stored(server)
        assert server.follow("--dir", tree, "--", "sh", "-c", LISTING).stdout == listing(lab, tree)
        assert turn == 0 or sum(size for path, size in stored(server).items() if path not in before) < 2000


def test_layers_outlast_a_crash_and_a_restore_and_are_one_teams(lab, server):
    server.add_inbound_runner("box")
    tree = write_files(lab.new_directory("tree"), {"large": os.urandom(100_000), "note": "one\n"})
    words = "--dir", tree, "--", "sh", "-c", "cat note; wc -c <large"
    server.follow(*words)
    [base] = stored(server)
    write_files(tree, {"note": "two\n"})
    second = server.follow(*words)
    server.restart(signal.SIGKILL)
    write_files(tree, {"note": "three\n"})
    assert server.follow(*words).stdout == "three\n100000\n" and sum(stored(server).values()) < 102_000

    over = {"size": 1, "base": base.stem}
    foreign = server.api("POST", "/api/v1/uploads", {**over, "tenant": "search"}, status=404)
    assert foreign == server.api("POST", "/api/v1/uploads", {**over, "tenant": "search", "base": "r1"}, status=404)
    server.api("POST", "/api/v1/uploads", over, token=server.token("viewer", tenant="payments"), status=403)

    archive = lab.new_path("backup.tgz")
    lab.run(VARROA, "backup", archive, "--data-dir", server.data)
    write_files(tree, {"note": "four\n", "added": os.urandom(5000)})
    server.follow(*words)
    server.process.stop()
    shutil.rmtree(server.data)
    lab.run(VARROA, "restore", archive, "--data-dir", server.data)
    server.start()
    server.ctl("restore", "confirm")
    assert server.ctl("retry", second.id, "--follow").stdout == "two\n100000\n"
    assert server.follow(*words).stdout == "four\n100000\n" and sum(stored(server).values()) < 110_000

    # A layer that the server's disk has damaged fails one run, and not all that follow.
    with base.open("r+b") as file:
        file.seek(50_000)
        file.write(b"damage")
    shutil.rmtree(next(server.data.glob("cell-*/teams/*/uploads")))
    assert "not the one that was sent" in server.follow(*words, code=1).run["reason"]
    assert server.follow(*words).stdout == "four\n100000\n"


def test_the_api_takes_a_gzipped_tar(lab, server):
    server.add_inbound_runner("box")
    tree = write_files(lab.new_directory("tree"), {"deep/er/run": "#!/bin/sh\n", "link": Link("deep")})
    packed = lab.run("tar", "-czf", "-", "-C", tree, "deep/er/run", "link", text=False).stdout
    upload = server.api("POST", "/api/v1/uploads", {"tenant": "payments", "size": len(packed)}, status=201)["id"]
    server.api("PUT", f"/api/v1/uploads/{upload}?at=0", packed)
    assert server.build(LISTING, upload=upload).decode() == listing(lab, tree)


def test_a_kept_workspace_follows_random_edits_and_keeps_what_is_unchanged(lab, server):
    server.add_inbound_runner("box")
    chance, seen = random.Random(22), lab.new_path("seen")
    tree = write_files(lab.new_directory("tree"), {"same": "same", "edited": "0"})
    script = lab.new_file("look", f"{LISTING} >{seen}; stat -c '%Y %i %z' same edited >{seen}.times")
    jenkinsfile = lab.new_file("Jenkinsfile", f"node {{ checkout scm; sh 'sh {script}' }}")
    times = []
    for turn in range(6):
        for _ in range(6):
            edit(chance, tree)
        write_files(tree, {"edited": str(turn)})
        for name in "same", "edited":
            os.utime(tree / name, (1000, 1000))
        server.follow("--dir", tree, "--file", jenkinsfile, "--job", "app")
        assert seen.read_text() == listing(lab, tree)
        times.append(seen.with_suffix(".times").read_text().splitlines())
    assert len({same for same, _ in times}) == 1 and times[0][0].startswith("1000 ")
    assert [edited.startswith("1000 ") for _, edited in times] == [True] + [False] * 5
    server.follow("--dir", tree, "--file", jenkinsfile, "--job", "app")
    assert seen.with_suffix(".times").read_text().splitlines() == times[-1]
