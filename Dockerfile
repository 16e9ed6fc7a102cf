FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/streamenc /usr/local/bin/streamenc
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/streamenc"]
