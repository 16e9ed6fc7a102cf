package connect_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/pipeline/connect"
)

func useStore(t *testing.T, c *config.Config) error {
	store, err := connect.StateStore(t.Context(), c)
	if err != nil {
		return err
	}
	must(t, logstore.Shard{Store: store, Pipeline: c.Name}.Probe(t.Context()))
	return nil
}

const (
	keys     = "access_key: USER, secret_key: 'PASSWORD'"
	inRegion = "region: " + testbed.Region
)

func bucketAt(endpoint, bucket string, settings ...string) string {
	return fmt.Sprintf("name: risk\nstate: {dir: cache, store: 's3://%s/a', endpoint: %q, %s}", bucket, endpoint, strings.Join(settings, ", "))
}

// withoutAWS hides this machine's credentials. The last source of them becomes a
// server of the test's, so that nothing can go on to ask a cloud.
func (l lab) withoutAWS(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	lastSource := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the credentials that were given were passed over")
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(lastSource.Close)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", lastSource.URL)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(l.dir, "credentials"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(l.dir, "aws-config"))
}

// fakeS3 has the testbed's bucket, takes any keys, and keeps the headers of the last request.
type fakeS3 struct {
	http.Handler
	last atomic.Pointer[http.Header]
}

func newFakeS3(t *testing.T) *fakeS3 {
	backend := s3mem.New()
	must(t, backend.CreateBucket(testbed.Bucket))
	return &fakeS3{Handler: gofakes3.New(backend).Server()}
}

func (s *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.last.Store(new(r.Header.Clone()))
	s.Handler.ServeHTTP(w, r)
}

func TestStateStore(t *testing.T) {
	l := newLab(t)
	l.withoutAWS(t)
	l.write(t, "a file", "")
	secure, mutual := l.startHTTPS(t, tls.NoClientCert, newFakeS3(t)), l.startHTTPS(t, tls.RequireAndVerifyClientCert, newFakeS3(t))
	plain := httptest.NewServer(newFakeS3(t))
	defer plain.Close()
	refusing := func(status int, code string) string {
		return bucketAt(l.startHTTPS(t, tls.NoClientCert, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No</Message></Error>", code)
		})), testbed.Bucket, keys, inRegion, "session_token: WRONG", "tls: {TRUST}")
	}
	const bucket = testbed.Bucket
	l.try(t, useStore, []attempt{
		{"a folder", "name: risk\nstate: {dir: cache, store: new/store}", ""},
		{"a file for a folder", "name: risk\nstate: {dir: cache, store: a file}", "cannot use the folder in state.store"},
		{"plain, and asked for its region", bucketAt(plain.URL, bucket, keys), ""},
		{"a private authority", bucketAt(secure, bucket, keys, "tls: {TRUST}"), ""},
		{"an unknown authority", bucketAt(secure, bucket, keys), "set state.tls.ca_file"},
		{"a foreign authority", bucketAt(secure, bucket, keys, "tls: {FOREIGN_CA}"), "set state.tls.ca_file"},
		{"another name", bucketAt(secure, bucket, keys, "tls: {TRUST, server_name: other}"), "state.tls.server_name"},
		{"a client certificate", bucketAt(mutual, bucket, keys, "tls: {TRUST, CERTIFICATE}"), ""},
		{"TLS to a plain port", bucketAt(strings.Replace(plain.URL, "http", "https", 1), bucket, keys, "tls: {TRUST}"), "does not speak TLS"},
		{"closed, with keys in the URL", bucketAt("http://USER:WRONG@"+closedAddr(t), bucket, inRegion), "check state.endpoint and that it is running"},
		{"no such bucket", bucketAt(plain.URL, "other", keys, inRegion), "make the bucket"},
		{"a secret's file is missing", bucketAt(plain.URL, bucket, "access_key: USER, secret_key_file: nowhere"), "nowhere"},
		{"wrong keys", refusing(http.StatusForbidden, "SignatureDoesNotMatch"), "check state.access_key"},
		{"no permission", refusing(http.StatusForbidden, "AccessDenied"), "permissions"},
		{"a wrong clock", refusing(http.StatusForbidden, "RequestTimeTooSkewed"), "clock"},
		{"a wrong region", refusing(http.StatusBadRequest, "AuthorizationHeaderMalformed"), "set state.region"},
		{"unhealthy", refusing(http.StatusServiceUnavailable, "SlowDown"), "try again"},
	})
}

func TestStateStoresSourcesOfCredentials(t *testing.T) {
	l, s3 := newLab(t), newFakeS3(t)
	l.withoutAWS(t)
	endpoint := l.startHTTPS(t, tls.NoClientCert, s3)
	want := func(id, region, token string, settings ...string) {
		t.Helper()
		must(t, useStore(t, l.config(t, bucketAt(endpoint, testbed.Bucket, append(settings, "tls: {TRUST}")...))))
		got := s3.last.Load()
		signed := got.Get("Authorization")
		if !strings.Contains(signed, "Credential="+id+"/") || !strings.Contains(signed, "/"+region+"/") || got.Get("X-Amz-Security-Token") != token {
			t.Errorf("signed as %s with the token %q, want %s in %s with %q", signed, got.Get("X-Amz-Security-Token"), id, region, token)
		}
	}
	l.write(t, "credentials", "[default]\naws_access_key_id = filed\naws_secret_access_key = s\n[other]\naws_access_key_id = profiled\naws_secret_access_key = s\n")
	want("filed", "us-east-1", "")
	t.Setenv("AWS_PROFILE", "other")
	t.Setenv("AWS_REGION", "eu-west-2")
	want("profiled", "eu-west-2", "")
	t.Setenv("AWS_ACCESS_KEY_ID", "exported")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	t.Setenv("AWS_SESSION_TOKEN", "t")
	want("exported", "eu-west-2", "t")
	want("written", "eu-north-1", "", "access_key: written, secret_key: s, region: eu-north-1")
}

func TestStateStoreTakesUpARotatedSecret(t *testing.T) {
	l, s3 := newLab(t), newFakeS3(t)
	l.withoutAWS(t)
	l.write(t, "token", "first")
	c := l.config(t, bucketAt(l.startHTTPS(t, tls.NoClientCert, s3), testbed.Bucket, keys, "session_token_file: token, tls: {TRUST}"))
	store, err := connect.StateStore(t.Context(), c)
	must(t, err)
	l.write(t, "token", "second")
	_, err = store.List(t.Context(), "risk/")
	if got := s3.last.Load().Get("X-Amz-Security-Token"); got != "second" || err != nil {
		t.Errorf("the token is %q: %v", got, err)
	}
}

func TestRealStateStore(t *testing.T) {
	testbed.RequireReal(t)
	l := newLab(t)
	l.withoutAWS(t)
	server, err := testbed.StartS3(true)
	must(t, err)
	defer server.Close()
	l.try(t, useStore, []attempt{
		{"keys", bucketAt("http://"+server.Addr, testbed.Bucket, keys), ""},
		{"a wrong secret", bucketAt("http://"+server.Addr, testbed.Bucket, "access_key: USER, secret_key: WRONG"), "check state.access_key"},
	})
}
