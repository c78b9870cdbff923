# From the top of the checkout: docker build -f deploy/Dockerfile -t varroa .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
# The path of a .deb in the checkout, to use in place of compiling.
ARG PACKAGE=
WORKDIR /src
COPY . .
# The JDK's package fails without a directory that the slim image lacks.
RUN mkdir -p /usr/share/man/man1 \
    && package=${PACKAGE:-$(deploy/package /tmp/build)} \
    && dpkg-deb --extract "$package" /out \
    && install -D -m 755 deploy/container/varroactl /out/usr/local/bin/varroactl \
    && deploy/depends "$package" >/out/depends

FROM ${BASE}
COPY --from=build /src/deploy/need-packages /src/deploy/check-encodings /out/depends /tmp/
# The id is fixed, so that a volume still fits the next image. A mounted working tree never has it, hence safe.directory.
RUN xargs /tmp/need-packages </tmp/depends \
    && /tmp/check-encodings \
    && rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt/* \
    && find / -xdev -type f -perm /6000 -exec chmod ug-s {} + \
    && groupadd --gid 7420 varroa \
    && useradd --uid 7420 --gid 7420 --home-dir /var/lib/varroa --shell /usr/sbin/nologin varroa \
    && install -d -o varroa -g varroa -m 700 /var/lib/varroa \
    && git config --system safe.directory '*' \
    && install -d /etc/varroa \
    && echo 'listen: 0.0.0.0:7420' >/etc/varroa/server.yaml
COPY --from=build /out/usr/bin/ /usr/bin/
COPY --from=build /out/usr/local/bin/ /usr/local/bin/

USER 7420:7420
VOLUME /var/lib/varroa
EXPOSE 7420
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["varroa", "health", "--config", "/etc/varroa/server.yaml", "--data-dir", "/var/lib/varroa"]
CMD ["varroa", "serve", "--config", "/etc/varroa/server.yaml", "--data-dir", "/var/lib/varroa"]
