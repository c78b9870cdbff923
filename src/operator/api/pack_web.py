#!/usr/bin/env python3
"""Usage: pack_web.py WEB_DIRECTORY C_FILE DEPFILE. Writes the dashboard's files as the table of web_files.h."""
import hashlib
import json
import re
import sys
from pathlib import Path

TABLE = """#include "varroa/web_files.h"

const VrWebFile vr_web_files[] = {{
{}    {{0}}}};

const char *const vr_web_routes[] = {{{}, NULL}};
"""


def main(web, c_file, depfile):
    page, assets = Path(web, "index.html"), Path(web, "assets")
    entries = sorted(assets.rglob("*"))
    files = {
        path.relative_to(assets).as_posix(): path.read_bytes()
        for path in entries
        if path.suffix in (".js", ".css", ".svg")
    }
    # Each version has addresses of its own, so a browser may keep them for ever.
    prefix = "/assets/" + hashlib.sha256(repr(files).encode()).hexdigest()[:12] + "/"
    served = {"index.html": page.read_bytes().replace(b"/assets/", prefix.encode())}
    served.update({prefix + name: content for name, content in files.items()})

    rows = [
        f'    {{"{path}", (const unsigned char[]){{{",".join(map(str, content))}}}, {len(content)}}},\n'
        for path, content in served.items()
    ]
    routes = re.findall(r"^  '(/[^']*)': \w+Page,", files["main.js"].decode(), re.M)
    Path(c_file).write_text(TABLE.format("".join(rows), ", ".join(map(json.dumps, routes))))
    # The directories are listed too, so that a new file is noticed.
    needs = [str(path).replace(" ", "\\ ") for path in (page, assets, *entries)]
    Path(depfile).write_text(f"{c_file}: {' '.join(needs)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
