KAFKA_POM  := internal/testbed/pom.xml
KAFKA_JARS := .cache/kafka
# The packages that have tests on real servers.
E2E_PACKAGES ?= ./e2e/... ./pipeline/connect ./statestore ./internal/testbed
# More flags for go test, as in: make e2e TESTFLAGS='-v -run Flights'
TESTFLAGS ?=

.PHONY: dist alerts build test lint e2e kafka servers

# The static binary, as bin/streamenc.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/streamenc ./cmd/streamenc

# Static binaries for each platform, in dist/, with their checksums.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	rm -rf dist
	for p in $(PLATFORMS); do \
	  CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go build -trimpath -ldflags='-s -w' \
	    -o dist/streamenc-$${p%/*}-$${p#*/} ./cmd/streamenc || exit; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) streamenc-* >SHA256SUMS

# Checks and tests the alert rules. Needs promtool, which comes with Prometheus.
alerts:
	promtool check config deploy/prometheus/prometheus.yml
	promtool test rules deploy/prometheus/alerts_test.yml

# Every test that needs only Go.
test:
	go test $(TESTFLAGS) ./...

lint:
	go vet ./...
	golangci-lint run

# Tests on real Kafka and Redis. Needs Java 17, Maven, redis-server and Python.
e2e: kafka .cache/peer/installed
	STREAMENC_E2E=real go test -count=1 -p 1 -timeout 30m $(TESTFLAGS) $(E2E_PACKAGES)

# Keeps real Kafka and Redis running, and prints the variables that point tests at them.
servers: kafka
	go build -o bin/serve ./internal/testbed/serve
	@exec bin/serve

kafka: $(KAFKA_JARS)/fetched

$(KAFKA_JARS)/fetched: $(KAFKA_POM)
	rm -rf $(KAFKA_JARS)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory='$(CURDIR)/$(KAFKA_JARS)'
	touch $@

# The Kafka client that shows that others can write the input and read the output.
.cache/peer/installed: e2e/peer/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
