"""The operator's routes, as its source declares them."""
import re

from harness.lab import REPOSITORY

GROUP = "/apis/varroa.dev/v1alpha1"


def declared_routes():
    """Each route's method, or "" for any, and a regular expression for its path, in the order that they are tried."""
    operator = REPOSITORY / "src/operator"
    source = "".join(path.read_text() for path in operator.rglob("*.c"))
    tables = dict(re.findall(r"^const VrRoute (\w+)\[\] = \{(.*?)\n\};", source, re.S | re.M))
    order = re.findall(r"\bvr_\w+_routes\b", (operator / "api/routes.c").read_text())
    assert sorted(order) == sorted(tables)
    text = "".join(tables[name] for name in order)
    rows = re.findall(r'\{(?:"([A-Z]+)"|NULL),\s*(VR_GROUP_PATH\s*)?"([^"]*)"', text)
    assert len(rows) == text.count("handle_")
    return [
        (method, re.sub(r"{\w+}", "[^/]+", (GROUP if grouped else "") + path.replace("{path}", ".+")))
        for method, grouped, path in rows
    ]
