# This file has not been built or run with a Docker engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/leveret ./cmd/leveret \
    && mkdir -m 700 /out/data

FROM scratch
COPY --from=build /out/leveret /usr/bin/leveret
COPY --from=build --chown=65532:65532 /out/data /var/lib/leveret
USER 65532:65532
ENV LEVERET_DATA_DIR=/var/lib/leveret LEVERET_AMQP_ADDR=:5672 LEVERET_HTTP_ADDR=:15672
VOLUME /var/lib/leveret
EXPOSE 5672 15672
HEALTHCHECK --interval=5s CMD ["/usr/bin/leveret", "health"]
ENTRYPOINT ["/usr/bin/leveret"]
CMD ["serve"]
