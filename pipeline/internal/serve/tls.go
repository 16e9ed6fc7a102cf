package serve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"

	"github.com/streamenc/streamenc/config"
)

// listen opens http.listen, with TLS if http.tls is set.
func listen(ctx context.Context, c *config.Config, logger *slog.Logger) (net.Listener, error) {
	var keys *keyring
	if c.HTTP.TLS.CertFile != "" {
		keys = &keyring{config: c, logger: logger}
		if _, err := keys.reload(); err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w; choose a free address", err)
	}
	if keys == nil {
		return listener, nil
	}
	return tls.NewListener(listener, &tls.Config{GetConfigForClient: keys.forClient}), nil
}

// Certificate returns the one that a server with http.tls would show, or the error that would stop its start.
func Certificate(c *config.Config) (*x509.Certificate, error) {
	keys := &keyring{config: c}
	if _, err := keys.reload(); err != nil {
		return nil, err
	}
	return keys.leaf(), nil
}

// lacksCertificate tells whether a request should have come with a client certificate, and did not.
func (s *Server) lacksCertificate(r *http.Request) bool {
	return s.options.Config.HTTP.TLS.ClientCAFile != "" && len(r.TLS.VerifiedChains) == 0
}

// keyring follows the files of http.tls. Once it has loaded, it always has settings that work:
// a renewal writes two files, and a client may come between them.
type keyring struct {
	config *config.Config
	logger *slog.Logger

	mu sync.Mutex
	// settings is made from files, and is replaced but never changed.
	settings *tls.Config
	files    pemFiles
	// said is the last failure that was logged.
	said string
}

// pemFiles is the content of the files of http.tls.
type pemFiles struct{ cert, key, clientCAs string }

// forClient reads the files at each handshake. That costs less than the handshake does,
// and unlike a watch or a file's time, it misses no way of replacing them.
func (k *keyring) forClient(*tls.ClientHelloInfo) (*tls.Config, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	changed, err := k.reload()
	switch {
	case err == nil:
		k.said = ""
	case err.Error() != k.said:
		k.said = err.Error()
		k.logger.Warn("cannot use the files of http.tls; serving with the last good ones", "cause", err, "expires", k.leaf().NotAfter)
	}
	if changed {
		k.logger.Info("serving with the new files of http.tls", "expires", k.leaf().NotAfter)
	}
	return k.settings, nil
}

func (k *keyring) leaf() *x509.Certificate { return k.settings.Certificates[0].Leaf }

// reload changes nothing if it fails.
func (k *keyring) reload() (changed bool, err error) {
	files, err := readPEMFiles(k.config)
	if err != nil || (k.settings != nil && files == k.files) {
		return false, err
	}
	settings, err := files.parse(k.config)
	if err != nil {
		return false, err
	}
	k.settings, k.files = settings, files
	return true, nil
}

func readPEMFiles(c *config.Config) (files pemFiles, err error) {
	for _, file := range []struct {
		key, path string
		content   *string
	}{
		{"http.tls.cert_file", c.HTTP.TLS.CertFile, &files.cert},
		{"http.tls.key_file", c.HTTP.TLS.KeyFile, &files.key},
		{"http.tls.client_ca_file", c.HTTP.TLS.ClientCAFile, &files.clientCAs},
	} {
		if file.path == "" {
			continue
		}
		content, err := os.ReadFile(file.path)
		if err != nil {
			return pemFiles{}, c.Errorf(file.key, "%v; give the path of a PEM file that this user can read", err)
		}
		*file.content = string(content)
	}
	return files, nil
}

func (f pemFiles) parse(c *config.Config) (*tls.Config, error) {
	pair, err := tls.X509KeyPair([]byte(f.cert), []byte(f.key))
	if err != nil {
		return nil, c.Errorf("http.tls", "%v; cert_file and key_file must be a PEM pair, the key not encrypted", err)
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}, NextProtos: []string{"http/1.1"}}
	if c.HTTP.TLS.ClientCAFile == "" {
		return settings, nil
	}
	// A probe has no certificate to give, so it is each route that asks for one.
	settings.ClientAuth = tls.VerifyClientCertIfGiven
	settings.ClientCAs = x509.NewCertPool()
	if !settings.ClientCAs.AppendCertsFromPEM([]byte(f.clientCAs)) {
		return nil, c.Errorf("http.tls.client_ca_file", "%s holds no PEM certificate; give those of the authorities that sign the clients'", c.HTTP.TLS.ClientCAFile)
	}
	return settings, nil
}
