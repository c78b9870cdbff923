"""What makes an image of Debian's PostgreSQL, which starts as the official one does."""
import secrets
from pathlib import Path

PROGRAMS = Path("/usr/lib/postgresql/15")
SHARED = Path("/usr/share/postgresql/15")
ENTRY_POINT = b"""#!/bin/sh -e
[ -n "$POSTGRES_PASSWORD" ] || { echo "Error: POSTGRES_PASSWORD is not set" >&2; exit 1; }
echo "$POSTGRES_PASSWORD" >/tmp/password
initdb --no-sync --no-locale -U "${POSTGRES_USER:-postgres}" -A scram-sha-256 --pwfile /tmp/password -D /tmp/data
exec postgres -D /tmp/data -k /tmp -c listen_addresses='*' "$@"
"""


def load(place):
    """Gives the name of a new image on an engine or a cluster. It has psql too."""
    patterns = ("*", "extension/plpgsql*", "timezonesets/*", "tsearch_data/*")
    files = {str(path)[1:]: path.read_bytes() for each in patterns for path in SHARED.glob(each) if path.is_file()}
    files |= {name: (PROGRAMS / name).read_bytes() for name in ("lib/plpgsql.so", "lib/dict_snowball.so")}
    return place.load(
        f"localhost/{secrets.token_hex(4)}/postgres:15",
        programs=[PROGRAMS / "bin" / name for name in ("postgres", "initdb", "pg_isready", "psql")],
        files={"start": ENTRY_POINT, **files},
        Entrypoint=["/start"],
        User="builder",
    )
