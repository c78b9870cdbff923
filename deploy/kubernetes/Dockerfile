# The helper of every build's pod. From the top of the checkout:
#   docker build -f deploy/kubernetes/Dockerfile -t varroa-helper:local deploy
# Varroa needs sh, tar, find and the core utilities of it, and nft for --network none. Under a pod template it is
# also where commands run by default, as the user 1000, so it has git.
ARG BASE=debian:12-slim
FROM ${BASE}
COPY need-packages /tmp/
RUN /tmp/need-packages ca-certificates git nftables \
    && rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt/* \
    && find / -xdev -type f -perm /6000 -exec chmod ug-s {} + \
    && useradd --uid 1000 --user-group --create-home agent
