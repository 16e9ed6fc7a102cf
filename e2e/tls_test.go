package e2e

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

const (
	servingTLS  = `http: {listen: "127.0.0.1:0", tls: {cert_file: tls.crt, key_file: tls.key}}`
	cardLookup  = `{"merchant": "m", "card": "c"}`
	badPairHint = "cert_file and key_file must be a PEM pair"
)

// NewPKI makes an authority, and writes its server's pair to tls.crt and tls.key.
func (s *scene) NewPKI() *testbed.PKI {
	pki, err := testbed.NewPKI(s.t.TempDir())
	s.Must(err)
	cert, key := pki.ServerPEM()
	s.Write("tls.crt", string(cert))
	s.Write("tls.key", string(key))
	return pki
}

// OverTLS calls the same instance by HTTPS, with a new connection for each request.
func (a *api) OverTLS(settings *tls.Config) *api {
	secure := *a
	secure.base = strings.Replace(a.base, "http:", "https:", 1)
	secure.client = &http.Client{Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}}
	return &secure
}

// wantNoAnswer checks that not even a probe gets through.
func (a *api) wantNoAnswer(why string) {
	a.scene.t.Helper()
	if response, err := a.client.Get(a.base + "/healthz"); err == nil {
		response.Body.Close()
		a.scene.t.Errorf("got %s, though %s", response.Status, why)
	}
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	first := s.NewPKI()
	firstKey := s.Text(filepath.Join(s.Dir, "tls.key"))
	plain := s.Start("run", "-c", s.Config(inlineFeatures+live+servingTLS)).API()
	old := plain.OverTLS(first.ClientTLS())
	old.Await(encodePath, cardLookup, "features")
	if status, _ := plain.Get("/healthz"); status != http.StatusBadRequest {
		t.Errorf("plain HTTP got %d", status)
	}

	// Halfway through the renewal, the certificate is new and the key is old, and then gone.
	renewed := plain.OverTLS(s.NewPKI().ClientTLS())
	secondKey := s.Text(filepath.Join(s.Dir, "tls.key"))
	s.Write("tls.key", firstKey)
	for range 3 {
		old.Want(encodePath, cardLookup, 200, "features")
	}
	s.Must(os.Remove(filepath.Join(s.Dir, "tls.key")))
	old.Want(encodePath, cardLookup, 200, "features")

	s.Write("tls.key", secondKey)
	renewed.Want(encodePath, cardLookup, 200, "features")
	old.wantNoAnswer("the certificate is now another authority's")
	plain.Stop()
	for text, want := range map[string]int{badPairHint: 1, "http.tls.key_file: open": 1, "the new files of http.tls": 1} {
		if got := strings.Count(plain.Stderr(), text); got != want {
			t.Errorf("the log says %q %d times, want %d", text, got, want)
		}
	}
}

func TestAClientCAGuardsTheFeaturesAndNotTheProbes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	others := s.NewPKI()
	pki := s.NewPKI()
	s.Write("clients.crt", s.Text(pki.CAFile))
	const section = "http:\n  listen: \":0\"\n  tls: {cert_file: tls.crt, key_file: tls.key, client_ca_file: clients.crt}\n"
	run := s.Start("run", "--pprof", "-c", s.Config(inlineFeatures+live+section)).API()
	trusted := pki.ClientTLS().RootCAs
	member := run.OverTLS(pki.ClientTLS())
	probe := run.OverTLS(&tls.Config{RootCAs: trusted})
	stranger := run.OverTLS(&tls.Config{RootCAs: trusted, Certificates: others.ClientTLS().Certificates})

	probe.Await("/readyz", "", "running")
	probe.Want("/metrics", "", 200, "streamenc_shards")
	probe.Want(encodePath, cardLookup, 403, "no_certificate")
	probe.Want("/debug/pprof/heap", "", 403, "no_certificate")
	member.Want(encodePath, cardLookup, 200, "features")
	stranger.wantNoAnswer("the client's certificate is another authority's")

	s.Write("clients.crt", s.Text(others.CAFile))
	stranger.Want(encodePath, cardLookup, 200, "features")
	member.wantNoAnswer("the client's authority has been taken out")
	run.Stop()

	// With a token too, each is needed.
	run = s.Start("run", "-c", s.Config(inlineFeatures+live+section+"  token: open-sesame\n")).API()
	member = run.OverTLS(&tls.Config{RootCAs: trusted, Certificates: others.ClientTLS().Certificates})
	probe = run.OverTLS(&tls.Config{RootCAs: trusted})
	member.Want(encodePath, cardLookup, 401, "unauthorized")
	member.token, probe.token = "open-sesame", "open-sesame"
	probe.Want(encodePath, cardLookup, 403, "no_certificate")
	member.Await(encodePath, cardLookup, "features")
}

func TestCheckFindsABadCertificate(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	config := s.Config(countCards + live + servingTLS)
	const day = 24 * time.Hour
	for finding, valid := range map[string][2]time.Duration{
		"ok +http +the certificate fits its key":      {-60 * day, 30 * day},
		"warning +http +the certificate expires at":   {-85 * day, 5 * day},
		"warning +http +the certificate expired at":   {-91 * day, -day},
		"warning +http +the certificate is not valid": {day, 91 * day},
	} {
		cert, key, err := testbed.SelfSigned(time.Now().Add(valid[0]), time.Now().Add(valid[1]))
		s.Must(err)
		s.Write("tls.crt", string(cert))
		s.Write("tls.key", string(key))
		s.WantFindings(0, config, finding)
	}
	keyAsCA := strings.Replace(servingTLS, "tls.key", "tls.key, client_ca_file: tls.key", 1)
	s.WantFindings(1, s.Config(countCards+live+keyAsCA), "error +http .*http.tls.client_ca_file: .* holds no PEM certificate")

	_, otherKey, err := testbed.SelfSigned(time.Now(), time.Now().Add(day))
	s.Must(err)
	s.Write("tls.key", string(otherKey))
	s.WantFindings(1, config, "error +http .*http.tls: .*does not match.*"+badPairHint)
	s.Run(2, "run", "-c", config).WantLog(badPairHint)
}
