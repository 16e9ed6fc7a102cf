package config_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

func parseState(section string) (*config.Config, error) {
	c, err := config.Parse(filepath.FromSlash("/etc/risk/c.yaml"), []byte(counting+section))
	if err != nil {
		return nil, err
	}
	return c, c.RequireState()
}

func mustParseState(t *testing.T, section string) *config.Config {
	t.Helper()
	c, err := parseState(section)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWithNoStateSectionCommandsStillKnowWhenToSpill(t *testing.T) {
	c := mustParseState(t, "")
	if c.HasState() || c.State.Sealing() != encoder.DefaultSealing {
		t.Errorf("HasState = %v, and Sealing = %+v", c.HasState(), c.State.Sealing())
	}
	c = mustParseState(t, "state: {keep_rows: 0, file_rows: 512}")
	if c.HasState() || c.State.Sealing() != (encoder.Sealing{FileRows: 512}) {
		t.Errorf("HasState = %v, and Sealing = %+v", c.HasState(), c.State.Sealing())
	}
}

func TestStatesFoldersAreBesideTheConfig(t *testing.T) {
	c := mustParseState(t, "state: {dir: cache, store: cache2}")
	_, _, isBucket := c.State.Bucket()
	if s := c.State; !c.HasState() || isBucket || s.Dir != "/etc/risk/cache" || s.Store != "/etc/risk/cache2" || time.Duration(s.Grace) != time.Hour {
		t.Errorf("state = %+v", s)
	}
}

func TestStatesBucket(t *testing.T) {
	for store, want := range map[string][2]string{
		"s3://risk":            {"risk", ""},
		"s3://risk/":           {"risk", ""},
		"s3://my.risk/a/b=c/":  {"my.risk", "a/b=c"},
		"s3://risk-1/card_v.2": {"risk-1", "card_v.2"},
	} {
		s := mustParseState(t, "state: {dir: /c, store: '"+store+"'}").State
		if bucket, prefix, ok := s.Bucket(); !ok || [2]string{bucket, prefix} != want || !s.TLS.Enabled {
			t.Errorf("%s gives %q, %q, %v, and TLS %v", store, bucket, prefix, ok, s.TLS.Enabled)
		}
	}
}

func TestKeysInStatesEndpointMoveOutOfIt(t *testing.T) {
	s := mustParseState(t, "state: {dir: /c, store: 's3://risk', endpoint: 'http://id:hunter2@host:9000'}").State
	if secret, err := s.SecretKey.Current(); s.Endpoint != "http://host:9000" || s.AccessKey != "id" || secret != "hunter2" || s.TLS.Enabled || err != nil {
		t.Errorf("state = %+v: %v", s, err)
	}
}

func TestAVariableInStateIsNeededOnlyByWhatUsesIt(t *testing.T) {
	c, err := parseState("state:\n  dir: ${UNSET_DIR}\n  store: ${UNSET_STORE}")
	if c == nil || !c.HasState() {
		t.Fatalf("it must parse, and must not pass for a config with no state: %v", err)
	}
	wantError(t, err, "UNSET_DIR is not set")
}

func TestATrialKeepsOutOfTheRealStore(t *testing.T) {
	for _, section := range []string{"state: {dir: /c, store: 's3://risk'}", "state:\n  dir: /c\n  store: ${UNSET_STORE}"} {
		c, _ := parseState(section)
		c.UseServers("k:1", "http://r", "redis://r")
		if err := c.RequireState(); c.HasState() || err != nil {
			t.Errorf("%s: HasState = %v: %v", section, c.HasState(), err)
		}
	}
}

func TestMistakesInState(t *testing.T) {
	const bucket = "dir: /c, store: 's3://risk', "
	for settings, want := range map[string]string{
		"dir: /c":                                           "state.store: is missing",
		"region: eu-west-1":                                 "state.store: is missing",
		"store: /s":                                         "state.dir: is missing",
		"dir: 's3://id:hunter2@risk', store: /s":            "state.dir: must be a local folder",
		"dir: /c, store: 's3://id:hunter2@risk'":            "state.store: is not s3://BUCKET",
		"dir: /c, store: 's3://host:9000/risk'":             "the server goes in state.endpoint",
		"dir: /c, store: 's3://risk/../other'":              "state.store: is not s3://BUCKET",
		"dir: /c, store: 's3://risk//a'":                    "state.store: is not s3://BUCKET",
		"dir: /c, store: 's3:/risk'":                        "state.store: is neither",
		"dir: /c, store: 'https://id:hunter2@host/risk'":    "put its URL in state.endpoint",
		"dir: /c, store: /c":                                "is within state.dir",
		"dir: /c, store: /d/../c/s":                         "is within state.dir",
		"dir: /c, store: /s, endpoint: 'http://host'":       "is a folder, so endpoint",
		bucket + "endpoint: 'host:9000'":                    "state.endpoint: is not a URL",
		bucket + "endpoint: 'http://id:hunter2@host/risk'":  "the bucket goes in state.store",
		bucket + "endpoint: 'http://h', tls: {ca_file: ca}": "state.tls: has no effect",
		bucket + "tls: {enabled: false}":                    "Amazon S3 is reached by TLS",
		bucket + "tls: {cert_file: c}":                      "key_file",
		bucket + "secret_key: hunter2":                      "state.access_key: is missing",
		bucket + "session_token: hunter2":                   "state.access_key: is missing",
		bucket + "access_key: id":                           "state.secret_key: is missing",
		bucket + "secret_key: ab,hunter2":                   "put the value of secret_key in quotes",
		bucket + "session_token: ab,hunter2":                "put the value of session_token in quotes",
		bucket + "grace: 0s":                                "state.grace",
		bucket + "file_rows: 100":                           "state.file_rows",
		bucket + "keep_rows: -1":                            "state.keep_rows",
	} {
		_, err := parseState("state: {" + settings + "}")
		wantError(t, err, want)
	}
}
