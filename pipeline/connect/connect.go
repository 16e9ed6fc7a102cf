// Package connect opens the Kafka, Schema Registry, Redis and S3 clients that a
// config describes. Each is tried once before it is returned, so a wrong
// address or password is one error at the start, and not a retry loop later.
package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/streamenc/streamenc/config"
)

const (
	// probeTimeout is how long a server has to answer its first request.
	probeTimeout = 8 * time.Second
	// dialTimeout leaves a probe the time to try another address.
	dialTimeout = 3 * time.Second
	httpTimeout = 15 * time.Second
)

// server names one connection's place in the config, for messages.
type server struct {
	name, address       string
	addressKey, section string
}

// failure explains a failed probe. Unless the caller knows the cure, it is
// guessed from the transport's error.
func (s server) failure(ctx context.Context, err error, cure string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if cure == "" {
		cure = s.transportCure(err)
	}
	return fmt.Errorf("cannot connect to %s at %s: %w; %s", s.name, s.address, err, cure)
}

func (s server) transportCure(err error) string {
	netErr, isNet := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Sprintf("connect by a name in its certificate, or set %s.tls.server_name", s.section)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Sprintf("set %s.tls.ca_file to the authority that signed its certificate", s.section)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "renew the server's certificate, or check this machine's clock"
	case isNet && netErr.Op == "remote error":
		return fmt.Sprintf("it refused the TLS handshake; check %s.tls.cert_file and key_file", s.section)
	case errors.As(err, new(tls.RecordHeaderError)), errors.Is(err, http.ErrSchemeMismatch):
		return "that port does not speak TLS; check " + s.addressKey
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return fmt.Sprintf("it hung up, so check %s, and TLS and the credentials under %s", s.addressKey, s.section)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprintf("it did not answer; check %s, the network, and whether it expects TLS", s.addressKey)
	case isNet && netErr.Op == "dial":
		return fmt.Sprintf("check %s and that it is running (streamenc dev starts servers for trials)", s.addressKey)
	}
	return fmt.Sprintf("check %s and the settings under %s", s.addressKey, s.section)
}

// tlsConfig returns nil if TLS is off.
func tlsConfig(c *config.Config, section string, t config.TLS) (*tls.Config, error) {
	if !t.Enabled {
		return nil, nil
	}
	conf := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, c.Errorf(section+".tls.ca_file", "%v", err)
		}
		conf.RootCAs = x509.NewCertPool()
		if !conf.RootCAs.AppendCertsFromPEM(pem) {
			return nil, c.Errorf(section+".tls.ca_file", "%s holds no PEM certificate; export a Java or PKCS #12 store to PEM first", t.CAFile)
		}
	}
	if t.CertFile != "" {
		// Read at each handshake, so that a renewed certificate needs no restart.
		conf.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
			return &pair, err
		}
		if _, err := conf.GetClientCertificate(nil); err != nil {
			return nil, c.Errorf(section+".tls.cert_file", "%v; cert_file and key_file must be a PEM pair, the key not encrypted", err)
		}
	}
	return conf, nil
}

func httpClient(conf *tls.Config) *http.Client {
	return &http.Client{
		Timeout: httpTimeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     conf,
			TLSHandshakeTimeout: dialTimeout,
			IdleConnTimeout:     time.Minute,
		},
		// A redirect could carry credentials to another host, or off TLS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
