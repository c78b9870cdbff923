"""Git LFS: pointers, and a git server whose batch API a test can bend."""
import base64
import hashlib
import json

from .git import GitServer

MEDIA_TYPE = "application/vnd.git-lfs+json"
ATTRIBUTES = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def oid_of(content):
    return hashlib.sha256(content).hexdigest()


def pointer(content):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid_of(content)}\nsize {len(content)}\n"


class LfsServer(GitServer):
    """All its repositories share its objects. Without logins it lets anyone read them."""

    def __init__(self, lab, **options):
        super().__init__(lab, **options)
        self.objects = {}  # by id
        self.action = lambda oid: {"href": f"{self.url}/objects/{oid}"}
        self.bend = lambda request: None  # may return (status, headers, body) for a request of LFS
        self.seen = []  # (path, Authorization) of those requests
        self.intercept = self.answer

    def keep(self, content):
        """Returns its pointer."""
        self.objects[oid_of(content)] = content
        return pointer(content)

    @property
    def downloads(self):
        return [path.rpartition("/")[2] for path, _ in self.seen if not path.endswith("/batch")]

    def describe(self, wanted):
        if wanted["oid"] in self.objects:
            return {**wanted, "actions": {"download": self.action(wanted["oid"])}}
        return {**wanted, "error": {"code": 404, "message": "Object does not exist"}}

    def answer(self, request, body):
        if "/objects/" not in request.path:
            return None
        path = request.path.partition("?")[0]
        self.seen.append((path, request.headers.get("Authorization")))
        if bent := self.bend(request):
            return bent
        if not self.lets_in(request):
            return 401, [], json.dumps({"message": "Credentials needed"}).encode()
        if not path.endswith("/objects/batch"):
            return 200, [], self.objects[path.rpartition("/")[2]]
        wanted = json.loads(body)["objects"]
        assert len(wanted) <= 100 and request.headers["Accept"].startswith(MEDIA_TYPE)
        found = {"objects": [self.describe(each) for each in wanted]}
        return 200, [("Content-Type", MEDIA_TYPE)], json.dumps(found).encode()

    def lets_in(self, request):
        allowed = [f"Basic {base64.b64encode(login.encode()).decode()}" for login in self.logins]
        return not allowed or request.headers.get("Authorization") in [*allowed, "Bearer lfs-token"]
