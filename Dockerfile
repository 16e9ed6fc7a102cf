FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build
RUN mkdir -p /volumes/streamenc /volumes/streamenc-store

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/streamenc /usr/local/bin/streamenc
# Folders for state.dir and state.store. A new Docker volume takes the owner of the one that it covers.
COPY --from=build --chown=65532:65532 /volumes/ /var/lib/
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/streamenc"]
