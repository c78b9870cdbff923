"""Users, and browsers' sessions without a browser."""
from .server import TEAMS

PASSWORD = "correct horse"


def add_user(server, name, groups=(), password=None, **roles):
    """Returns a token of theirs. Each of the roles is named after its team."""
    server.api("POST", "/api/v1/users", {"name": name, "groups": list(groups), "password": password}, status=201)
    for team, role in roles.items():
        server.api("PUT", f"{TEAMS}/{team}/members", {"user": name, "role": role})
    return server.api("POST", "/api/v1/tokens", {"user": name}, status=201)["token"]


def try_password(server, name, password=PASSWORD, **options):
    return server.http("POST", "/api/v1/signin/password", {"name": name, "password": password}, **options)


def session_from(server, path, body):
    """The headers of the browser that has posted this."""
    connection, response = server.open("POST", path, body)
    assert response.status == 201, response.read()
    cookie = "; ".join(each.partition(";")[0] for each in response.headers.get_all("set-cookie"))
    connection.close()
    csrf = server.http("GET", "/api/v1/session", headers={"Cookie": cookie}).json["csrfToken"]
    return {"Cookie": cookie, "X-CSRF-Token": csrf}


def sign_in(server, name, password=PASSWORD):
    return session_from(server, "/api/v1/signin/password", {"name": name, "password": password})
