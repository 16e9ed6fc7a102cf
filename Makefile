# The packages that have tests on real servers.
E2E_PACKAGES ?= ./e2e/... ./pipeline/connect ./statestore ./internal/testbed ./internal/logstore
# More flags for go test, as in: make e2e TESTFLAGS='-v -run Standby'
TESTFLAGS ?=
# More flags for pytest, as in: make python PYTESTFLAGS='-k client'
PYTESTFLAGS ?=
# Flags for the benchmark; docs/performance.md lists them.
BENCHFLAGS ?=
# What installs packages from conda-forge.
CONDA ?= micromamba

# The commit of the release that this tree must stay compatible with.
RELEASE := 4667b2ed137d3e63665237072087847628b27f60
RELEASE_DIR := .cache/release/$(RELEASE)

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := .cache/apidiff/$(APIDIFF_VERSION)/apidiff
MODULE := github.com/streamenc/streamenc
QUIET_PIP := --quiet --disable-pip-version-check

.PHONY: build dist alerts manifests test race lint api e2e same flights chaos soak bench bench-quick bench-release bench-standby bench-open servers kafka apicurio seaweedfs release
.PHONY: python python-package python-install bench-python

# The static binary, as bin/streamenc.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/streamenc ./cmd/streamenc

# A static binary and a Python wheel of it for each platform, in dist/, with their checksums.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist: .cache/wheels/installed
	rm -rf dist
	for p in $(PLATFORMS); do \
	  CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go build -trimpath -ldflags='-s -w' \
	    -o dist/streamenc-$${p%/*}-$${p#*/} ./cmd/streamenc || exit; \
	  STREAMENC_WHEEL_PLATFORM=$$p STREAMENC_WHEEL_BINARY='$(CURDIR)'/dist/streamenc-$${p%/*}-$${p#*/} \
	    .cache/wheels/bin/pip wheel $(QUIET_PIP) --no-deps --wheel-dir dist ./python || exit; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) streamenc-* >SHA256SUMS

# Checks and tests the alert rules. Needs promtool, which comes with Prometheus.
alerts:
	promtool check config deploy/prometheus/prometheus.yml
	promtool test rules deploy/prometheus/alerts_test.yml

# Builds the Kubernetes files, with each component too, and holds the Compose file to its schema.
manifests: .cache/manifests/fetched
	.cache/manifests/bin/docker-compose --file docker-compose.yml config --quiet
	.cache/manifests/bin/kubectl kustomize deploy/kubernetes >/dev/null
	rm -rf .cache/manifests/all && cp -R deploy/kubernetes .cache/manifests/all
	sed 's/^components:.*/components: [podmonitor, tls]/' deploy/kubernetes/kustomization.yaml >.cache/manifests/all/kustomization.yaml
	.cache/manifests/bin/kubectl kustomize .cache/manifests/all | grep -q 'scheme: https'
	bash -n deploy/kubernetes/rollout.sh

# Every test that needs only Go.
test:
	go test $(TESTFLAGS) ./...

# Tests the Python package as pip installs it, and runs the notebook.
python: python-package
	cd python && ../.cache/python/bin/pytest --quiet $(PYTESTFLAGS)

# Its go build has this shell's settings, and so finds what the Go tests have compiled.
python-package: .cache/python/installed
	.cache/python/bin/pip install $(QUIET_PIP) --no-build-isolation --no-deps --force-reinstall ./python

# Installs this machine's wheel, and then the last commit by a git URL, each in a clean environment.
# The second builds as dist does, so that nothing is compiled twice.
python-install:
	$(MAKE) dist PLATFORMS="$$(go env GOHOSTOS)/$$(go env GOHOSTARCH)"
	python/tests/install.sh '$(CURDIR)'/dist/*.whl
	CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" \
	  python/tests/install.sh "git+file://$(CURDIR)@$$(git rev-parse HEAD)#subdirectory=python"

# The race detector, on each library package that starts a goroutine. The live run's goroutines meet
# only in the binary, so some e2e tests run on one that is built with it, and that exits at a race.
# It needs a C compiler. It also turns on pointer checks, which parquet-go fails on an empty slice.
LIBRARY_FILES := {{if ne .Name "main"}}{{range .GoFiles}}{{$$.Dir}}/{{.}} {{end}}{{end}}
CONCURRENT := ^\s*go [a-zA-Z]|\.Go\(
RACE := CGO_ENABLED=1 GORACE=halt_on_error=1 GOFLAGS="$$(go env GOFLAGS) -race -gcflags=github.com/parquet-go/...=-d=checkptr=0"
RACED_E2E := LookupGives|LookupsGoOn|WithAPartitioner|StandbysTakeOver|WarmStandby|NoLookupFails|StandbyWithFiles|KeepsItsState|ShareSixShards|Eras
# Of the encoder's and the step's tests, only these are about goroutines. The others would take minutes.
RACED_ENGINE := BatchesChangeNoBit/long|Outlasts|Detached|StepWritesIsTheSame
race:
	$(RACE) go test -short $(TESTFLAGS) \
	  $$(go list -f '$(LIBRARY_FILES)' ./... | xargs grep -lE '$(CONCURRENT)' | xargs -n 1 dirname | sort -u | grep -vE '/(encoder|step)$$')
	$(RACE) go test $(TESTFLAGS) ./encoder ./pipeline/step -run '$(RACED_ENGINE)'
	$(RACE) go test $(TESTFLAGS) ./e2e -run '$(RACED_E2E)'

lint: .cache/lint/installed .cache/python/installed
	go vet -tags profile,soak ./...
	golangci-lint run
	.cache/lint/bin/ruff check --quiet
	.cache/lint/bin/ruff format --quiet --diff
	.cache/lint/bin/mypy
	cd python && ../.cache/lint/bin/mypy --python-executable ../.cache/python/bin/python

# Fails if a program written against the release's Go packages could stop compiling.
# apidiff exits with 0 whatever it finds.
api: $(APIDIFF) $(RELEASE_DIR)/api.export
	@changes=$$($(APIDIFF) -m -incompatible $(RELEASE_DIR)/api.export $(MODULE) 2>&1) || { echo "$$changes"; exit 1; }; \
	if echo "$$changes" | grep -v -e '^Ignoring internal package' -e '^$$'; then \
	  echo 'These changes break the released Go API. Keep each name as it was, and mark it "Deprecated:" if it has lost its use.'; \
	  exit 1; \
	fi
	@echo 'The Go API is compatible with the release.'

REAL := STREAMENC_E2E=real STREAMENC_E2E_RELEASE='$(CURDIR)/$(RELEASE_DIR)/streamenc-release'

# Tests on real servers, and against the release. Needs Java 17, Maven, redis-server, prometheus, Python and micromamba.
e2e: kafka apicurio seaweedfs release .cache/peer/installed
	PATH="$$PATH:$(CURDIR)/.cache/bin" $(REAL) go test -count=1 -p 2 -parallel 4 -timeout 30m -skip '^TestFlights' $(TESTFLAGS) $(E2E_PACKAGES)

# Compares this build's output with the release's, on the public data sets too if they are there.
same: kafka release
	$(REAL) go test ./e2e -count=1 -timeout 30m -v -run '^TestSame' -same.public $(TESTFLAGS)

# Runs the public flights, if they are there: live in each format, and against DuckDB's window functions.
flights: kafka .cache/duckdb/installed
	STREAMENC_E2E=real STREAMENC_E2E_DUCKDB='$(CURDIR)/.cache/duckdb/bin/python' \
	  go test ./e2e -count=1 -timeout 30m -v -run '^TestFlights' $(TESTFLAGS)

# A long run of random faults on three real brokers. Choose others with TESTFLAGS=-chaos.seed=2.
chaos: kafka seaweedfs
	STREAMENC_E2E=real go test ./e2e -count=1 -timeout 3h -v -run '^TestChaos$$' \
	  -chaos.replicated -chaos.faults=120 -chaos.events=1000000 -chaos.steps=6 $(TESTFLAGS)

# A few minutes of steady load, in which the journal, Redis, the disk and the bucket must level off.
soak: kafka seaweedfs
	STREAMENC_E2E=real go test ./e2e -tags soak -count=1 -timeout 3h -v -run '^TestSoak$$' $(TESTFLAGS)

PEERS := .cache/bench/python/installed .cache/bench/streams/Means.class .cache/bench/flink/Features.class
bench: kafka $(PEERS)
	go run ./bench $(BENCHFLAGS)

# The main rows in five minutes: one round, on a fifth of the data.
bench-quick: kafka $(PEERS)
	go run ./bench -rows main -events 1000000 -rounds 1 -window 3s -checkpoint-every 2s -out .cache/bench/quick $(BENCHFLAGS)

# The Python package beside the bare command, scikit-learn and category_encoders.
bench-python: python-package
	.cache/python/bin/python python/bench.py $(BENCHFLAGS)

# This build beside the release, in turns.
bench-release: kafka release
	go run ./bench -baseline $(RELEASE_DIR)/source -rows live,inprocess,reload -peers= -out .cache/bench/release $(BENCHFLAGS)

# Takeovers, lag and lookups, with a million categories under 10,000 events a second.
bench-standby: kafka
	go run ./bench -rows standby,standby-wide -events 3000000 -categories 1000000 -window 5s -peers= -out .cache/bench/standby $(BENCHFLAGS)

# 200 million open events, in files. It needs 40 GB in TMPDIR. For fewer, add BENCHFLAGS='-open 2000000'.
bench-open: kafka release
	go run ./bench -baseline $(RELEASE_DIR)/source -rows open-backfill,open-labelled,open,open-latency,open-takeover \
	  -events 2000000 -categories 1000000 -peers= -out .cache/bench/open $(BENCHFLAGS)

# Keeps real Kafka and Redis running, and prints the variables that point tests at them.
servers: kafka
	go build -o bin/serve ./internal/testbed/serve
	@exec bin/serve

kafka: .cache/kafka/fetched
apicurio: .cache/apicurio/fetched
seaweedfs: .cache/seaweedfs/fetched
release: $(RELEASE_DIR)/streamenc-release

# Unpacks the release's source into a folder.
define unpack-release
	@git cat-file -e $(RELEASE) || { \
	  echo 'This clone lacks the release, commit $(RELEASE). Fetch the whole history: git fetch --unshallow'; exit 1; }
	rm -rf $(1)
	mkdir -p $(1)
	git archive $(RELEASE) | tar -x -C $(1)
endef

$(RELEASE_DIR)/streamenc-release:
	$(call unpack-release,$(@D)/source)
	go build -C $(@D)/source -buildvcs=false -o '$(CURDIR)/$@' ./cmd/streamenc

# Main packages cannot be imported, so they are left out. apidiff leaves out the internal ones.
$(RELEASE_DIR)/api.export: $(APIDIFF)
	$(call unpack-release,$(@D)/importable)
	cd $(@D)/importable && rm $$(go list -f '{{if eq .Name "main"}}{{.Dir}}/*.go{{end}}' ./...)
	cd $(@D)/importable && $(CURDIR)/$(APIDIFF) -m -w $(CURDIR)/$@ $(MODULE)
	rm -rf $(@D)/importable

$(APIDIFF):
	GOBIN='$(CURDIR)/$(@D)' go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

# These fill the target's folder from its first prerequisite.
define jars
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory='$(CURDIR)/$(@D)'
	touch $@
endef
define venv
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install $(QUIET_PIP) $(1) --requirement $<
	touch $@
endef

# This fills it with the packages named.
define conda
	@command -v $(CONDA) >/dev/null || { \
	  echo '$(1) must come from conda-forge, and $(CONDA) is not on the PATH. Install micromamba, or set CONDA to mamba or conda.'; exit 1; }
	rm -rf $(@D)
	$(CONDA) create --yes --quiet --prefix '$(CURDIR)/$(@D)' --override-channels --channel conda-forge $(1)
	touch $@
endef

.cache/kafka/fetched: internal/testbed/pom.xml
	$(jars)
.cache/apicurio/fetched:
	rm -rf $(@D)
	mvn --batch-mode --quiet dependency:copy -DoutputDirectory='$(CURDIR)/$(@D)' \
	  -Dartifact=io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all
	cd $(@D) && tar -xzf *.tar.gz && rm *.tar.gz
	touch $@
# The S3 server. Debian has none.
.cache/seaweedfs/fetched:
	$(call conda,seaweedfs=4.18)
.cache/manifests/fetched:
	$(call conda,kubernetes-client=1.34 docker-compose=5)
.cache/bench/streams/fetched: bench/streams/pom.xml
	$(jars)
.cache/bench/streams/Means.class: bench/streams/Means.java .cache/bench/streams/fetched
	javac -proc:none -classpath '$(@D)/*' -d $(@D) $<
.cache/bench/flink/fetched: bench/flink/pom.xml
	$(jars)
.cache/bench/flink/Features.class: $(wildcard bench/flink/*.java) .cache/bench/flink/fetched
	javac -proc:none -classpath '$(@D)/*' -d $(@D) $(filter %.java,$^)
.cache/bench/python/installed: bench/python/requirements.txt
	$(venv)
.cache/duckdb/installed: e2e/duckdb/requirements.txt
	$(venv)
.cache/lint/installed: .ci/requirements.txt
	$(venv)
# Few of its modules are ever imported, so compiling them all would waste time.
.cache/python/installed: python/requirements.txt
	$(call venv,--no-compile)
.cache/wheels/installed:
	python3 -m venv --clear $(@D)
	touch $@
# The Kafka client that shows that others can write the input and read the output.
.cache/peer/installed: e2e/peer/requirements.txt
	$(venv)
