#!/usr/bin/env python3
"""Compiles the Java agent into a jar, and writes the C file that embeds it.

Usage: pack_jar.py VERSION JAR C_FILE JAVAC ARGUMENT...

The same source and javac give the same bytes. The JDK's jar tool would record the time and its own version.
"""
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

MANIFEST = "Manifest-Version: 1.0\r\nMain-Class: dev.varroa.Agent\r\nImplementation-Version: {}\r\n\r\n"
EMBEDDING = """#include "varroa/node/agent_jar.h"

static const unsigned char jar[] = {{{}}};

GBytes *vr_agent_jar(void)
{{
    return g_bytes_new_static(jar, sizeof jar);
}}
"""


def main(version, jar, c_file, *javac):
    with tempfile.TemporaryDirectory() as classes:
        if subprocess.run([*javac, "-d", classes]).returncode != 0:
            sys.exit(1)
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr(zipfile.ZipInfo("META-INF/MANIFEST.MF"), MANIFEST.format(version))
            for path in sorted(Path(classes).rglob("*.class")):
                archive.writestr(zipfile.ZipInfo(path.relative_to(classes).as_posix()), path.read_bytes())
    Path(c_file).write_text(EMBEDDING.format(",".join(map(str, Path(jar).read_bytes()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
