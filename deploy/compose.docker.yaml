# Added to compose.yaml with a second -f, this lets the server run builds on the engine that runs it.
# That is as good as root on the engine's machine.
services:
  varroa:
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    # The socket's group: root's under Docker Desktop, and on Linux "stat -c %g /var/run/docker.sock".
    group_add: ["${DOCKER_GID:-0}"]
