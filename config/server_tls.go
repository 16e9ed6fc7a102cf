package config

import "strings"

// ServerTLS configures HTTPS, which is on if there is a CertFile.
type ServerTLS struct {
	CertFile     string `yaml:"cert_file" doc:"The server's PEM certificate, then any intermediates."`
	KeyFile      string `yaml:"key_file" doc:"The certificate's PEM key, not encrypted."`
	ClientCAFile string `yaml:"client_ca_file" doc:"PEM authorities. Lookups then need a client certificate from one of them."`
}

// checkServerTLS also makes sure that an empty variable turns no protection off.
func (c *Config) checkServerTLS() error {
	t := c.HTTP.TLS
	return c.firstBroken(
		rule{c.source.written("http.tls") && (t.CertFile == "" || t.KeyFile == ""), "http.tls", "needs both cert_file and key_file; give them, or remove it to serve plain HTTP"},
		// The error of opening it would show the key.
		rule{strings.Contains(t.KeyFile, "-----BEGIN"), "http.tls.key_file", "holds the key itself; put that in a file, and give its path"},
		rule{c.source.written("http.tls.client_ca_file") && t.ClientCAFile == "", "http.tls.client_ca_file", "is empty; give a file or remove the key"},
	)
}
