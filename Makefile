# The packages that have tests on real servers.
E2E_PACKAGES ?= ./e2e/... ./pipeline/connect ./statestore ./internal/testbed
# More flags for go test, as in: make e2e TESTFLAGS='-v -run Flights'
TESTFLAGS ?=
# Flags for the benchmark; docs/performance.md lists them.
BENCHFLAGS ?=

.PHONY: build dist alerts test lint e2e chaos bench servers kafka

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

lint: .cache/lint/installed
	go vet -tags profile ./...
	golangci-lint run
	.cache/lint/bin/ruff check --quiet
	.cache/lint/bin/ruff format --quiet --diff
	.cache/lint/bin/mypy

# Tests on real Kafka and Redis. Needs Java 17, Maven, redis-server and Python.
e2e: kafka .cache/peer/installed
	STREAMENC_E2E=real go test -count=1 -p 1 -parallel 4 -timeout 30m $(TESTFLAGS) $(E2E_PACKAGES)

# A long run of random faults on real servers. Choose others with TESTFLAGS=-chaos.seed=2.
chaos: kafka
	STREAMENC_E2E=real go test ./e2e -count=1 -timeout 30m -v -run '^TestChaos$$' \
	  -chaos.faults=120 -chaos.events=1000000 $(TESTFLAGS)

bench: kafka .cache/bench/python/installed .cache/bench/streams/Means.class
	go run ./bench $(BENCHFLAGS)

# Keeps real Kafka and Redis running, and prints the variables that point tests at them.
servers: kafka
	go build -o bin/serve ./internal/testbed/serve
	@exec bin/serve

kafka: .cache/kafka/fetched

# These fill the target's folder from its first prerequisite.
define jars
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory='$(CURDIR)/$(@D)'
	touch $@
endef
define venv
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
endef

.cache/kafka/fetched: internal/testbed/pom.xml
	$(jars)
.cache/bench/streams/fetched: bench/streams/pom.xml
	$(jars)
.cache/bench/streams/Means.class: bench/streams/Means.java .cache/bench/streams/fetched
	javac -proc:none -classpath '$(@D)/*' -d $(@D) $<
.cache/bench/python/installed: bench/python/requirements.txt
	$(venv)
.cache/lint/installed: .ci/requirements.txt
	$(venv)
# The Kafka client that shows that others can write the input and read the output.
.cache/peer/installed: e2e/peer/requirements.txt
	$(venv)
