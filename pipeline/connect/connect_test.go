package connect_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/pipeline/connect"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lab has a trusted and a foreign authority, and fills configs in with their files.
type lab struct {
	pki, foreign *testbed.PKI
	dir          string
}

func newLab(t *testing.T) lab {
	pki, err := testbed.NewPKI(t.TempDir())
	must(t, err)
	foreign, err := testbed.NewPKI(t.TempDir())
	must(t, err)
	return lab{pki, foreign, t.TempDir()}
}

func (l lab) write(t *testing.T, name, content string) {
	must(t, os.WriteFile(filepath.Join(l.dir, name), []byte(content), 0o600))
}

func (l lab) config(t *testing.T, yaml string) *config.Config {
	t.Helper()
	certificate := func(p *testbed.PKI) string { return "cert_file: " + p.CertFile + ", key_file: " + p.KeyFile }
	yaml = strings.NewReplacer(
		"TRUST", "ca_file: "+l.pki.CAFile, "CERTIFICATE", certificate(l.pki),
		"FOREIGN_CA", "ca_file: "+l.foreign.CAFile, "FOREIGN_PAIR", certificate(l.foreign),
		"USER", testbed.User, "PASSWORD", testbed.Password, "WRONG", wrong,
	).Replace(yaml)
	c, err := config.Parse(filepath.Join(l.dir, "c.yaml"), []byte("features: [{name: n, kind: count, by: []}]\n"+yaml))
	must(t, err)
	return c
}

const wrong = "hunter2"

// attempt is a config that connects, or else fails with a message that holds want.
type attempt struct{ name, yaml, want string }

// try runs each attempt. A failed one must be a single line without secrets, and log nothing.
func (l lab) try(t *testing.T, use func(*testing.T, *config.Config) error, attempts []attempt) {
	for _, a := range attempts {
		t.Run(a.name, func(t *testing.T) {
			var log syncBuffer
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
			err := use(t, l.config(t, a.yaml))
			if a.want == "" {
				must(t, err)
				return
			}
			if err == nil || !strings.Contains(err.Error(), a.want) {
				t.Fatalf("error = %v\n   want %s", err, a.want)
			}
			t.Log(err)
			if text := err.Error(); strings.Contains(text, "\n") || strings.Contains(text, wrong) || strings.Contains(text, testbed.Password) {
				t.Error("the error has several lines or a secret")
			}
			if log.String() != "" {
				t.Errorf("logged: %s", log.String())
			}
		})
	}
}

type syncBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func closedAddr(t *testing.T) string {
	addr, err := testbed.FreeAddr()
	must(t, err)
	return addr
}

// silentAddr accepts connections and never answers.
func silentAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func connectAll(ctx context.Context, c *config.Config) []error {
	errs := make([]error, 3)
	var group sync.WaitGroup
	group.Go(func() { _, errs[0] = connect.Kafka(ctx, c) })
	group.Go(func() { _, errs[1] = connect.Registry(ctx, c) })
	group.Go(func() { _, errs[2] = connect.Redis(ctx, c) })
	group.Wait()
	return errs
}

func TestAServerThatNeverAnswersIsGivenUpOn(t *testing.T) {
	addr := silentAddr(t)
	c := newLab(t).config(t, "")
	c.UseServers(addr, "http://"+addr, "redis://"+addr)
	for _, err := range connectAll(t.Context(), c) {
		if err == nil || !strings.Contains(err.Error(), addr) || !strings.Contains(err.Error(), "it did not answer") {
			t.Errorf("error = %v", err)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range connectAll(ctx, c) {
		if !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "cannot connect") {
			t.Errorf("when cancelled: %v", err)
		}
	}
}
