"""The docs and the tree say what the code does."""
import re

from harness.lab import REPOSITORY, VARROACTL
from harness.server import Server

LAYERS = ["base", "model", "queue", "report", "checkout", "store", "client", "node"]
PAGES = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]


def test_the_reference_is_what_explain_prints(lab):
    tables = [
        lab.run(VARROACTL, "explain", kind, "--markdown").stdout
        for kind in ("team", "cell", "runner", "cloud", "secret", "cm")
    ]
    assert (REPOSITORY / "docs/objects.md").read_text().endswith("\n".join(tables))


def test_the_example_manifest_applies(lab):
    example = re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/objects.md").read_text(), re.S)[1]
    assert Server(lab).ctl("apply", "-f", "-", stdin=example).stdout.count(" created\n") == 3


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w/.-]+)#?([\w-]*)\)", page.read_text())]
    assert links
    for page, target, anchor in links:
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)


def test_includes_point_up_the_layers():
    files = [*REPOSITORY.glob("src/*/*.[ch]"), *REPOSITORY.glob("include/varroa/*/*.h")]
    assert files
    for path in files:
        layer = path.parent.name
        allowed = {*LAYERS[: LAYERS.index(layer) + 1]} if layer in LAYERS else {*LAYERS, layer, "role"}
        allowed |= {"operator"} if layer == "appliance" else set()
        assert set(re.findall(r'#include "varroa/(\w+)', path.read_text())) <= allowed, path
