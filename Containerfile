# docs/containers.md explains this image. Build it in a checkout:
#   docker build -f Containerfile -t spamfilterd .
FROM debian:13-slim AS build
COPY . /source
RUN /source/scripts/install-packages ca-certificates && /source/scripts/build-deb /dist

FROM debian:13-slim
COPY --from=build /dist /dist
# The user has a fixed number, so that a volume's files stay its own from image to image.
RUN groupadd --gid 8894 spamfilterd \
    && useradd --uid 8894 --gid 8894 --home-dir /var/lib/spamfilterd --shell /usr/sbin/nologin spamfilterd \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /dist/spamfilterd_*.deb \
    && rm -r /dist /var/lib/apt/lists/* \
    && cp /usr/share/spamfilterd/container/spamfilterd.toml /etc/spamfilterd/
USER 8894:8894
VOLUME /var/lib/spamfilterd
EXPOSE 8894 9894
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["spamfilter", "health"]
CMD ["spamfilterd"]
