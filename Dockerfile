# A static binary, alone in its image. docs/kubernetes.md shows how to copy it into an image that has Node or Python.

# Alpine's Rust targets musl and links statically, on whichever platform is being built.
FROM docker.io/library/rust:1-alpine AS build
RUN apk add --no-cache build-base ca-certificates
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --bin assent \
    && install -D target/release/assent /out/root/usr/local/bin/assent
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/root/etc/ssl/certs/ca-certificates.crt \
    && install -D -m 644 LICENSE /out/root/usr/share/licenses/assent/LICENSE \
    && echo 'assent:x:65532:65532::/var/lib/assent:/sbin/nologin' > /out/root/etc/passwd \
    && echo 'assent:x:65532:' > /out/root/etc/group \
    && mkdir -p /out/state/assent

FROM scratch
LABEL org.opencontainers.image.title="assent" \
      org.opencontainers.image.description="A sidecar proxy that governs MCP sampling and elicitation" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/root/ /
COPY --from=build --chown=65532:65532 /out/state/ /var/lib/
# With no config, the ledger is /var/lib/assent/ledger.db.
ENV PATH=/usr/local/bin HOME=/var/lib/assent XDG_STATE_HOME=/var/lib
# By number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 7400 7401
ENTRYPOINT ["assent"]
CMD ["--help"]
