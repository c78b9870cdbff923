# docker compose -f deploy/compose.yaml up -d --build
services:
  varroa:
    image: localhost/varroa
    container_name: varroa
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # VARROA_URL is the address that runners are told to dial.
    command: >-
      varroa serve --config /etc/varroa/server.yaml --data-dir /var/lib/varroa
      --public-url ${VARROA_URL:-https://localhost:7420}
    # Passed on if they are set: see docs/clone-proxy.md.
    environment: [VARROA_CLONE_PROXY, VARROA_CLONE_PROXY_LOGIN_FILE, VARROA_CLONE_NO_PROXY, VARROA_CLONE_PROXY_RESOLVES]
    ports:
      - ${VARROA_PUBLISH:-127.0.0.1:7420}:7420
    volumes:
      - data:/var/lib/varroa
    restart: unless-stopped
    init: true # reaps what a cancelled git leaves
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
    name: varroa-data
