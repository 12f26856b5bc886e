# Build from the top of the checkout: docker build -f compose/Dockerfile -t linkstone .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package linkstone --features eventstore \
    && install -D --strip target/release/linkstone /out/linkstone

FROM debian:bookworm-slim
# The certificates are for TLS to PostgreSQL, Redis, S3 and the authority.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin linkstone \
    && install -d -m 700 -o linkstone -g linkstone /var/lib/linkstone /var/backups/linkstone
COPY --from=build /out/linkstone /usr/local/bin/linkstone

USER 10001:10001
ENV LINKSTONE_LISTEN=0.0.0.0:8080 \
    LINKSTONE_DATA_DIR=/var/lib/linkstone
VOLUME /var/lib/linkstone
EXPOSE 8080 8443
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s CMD ["linkstone", "health"]
ENTRYPOINT ["linkstone"]
CMD ["serve"]
