package testbed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const tokenAudience = "kafka"

// PKI is a throwaway certificate authority, and an issuer of tokens. Its
// server certificate is for 127.0.0.1, and its client certificate for [User].
type PKI struct {
	// These are PEM files.
	CAFile, CertFile, KeyFile string

	// serverBundle holds the server's key and certificate.
	serverBundle, jwksFile string
	pool                   *x509.CertPool
	server, client         tls.Certificate
	serverCert, serverKey  []byte
	tokenKey               *rsa.PrivateKey
}

// NewPKI makes new keys, and writes their files into dir.
func NewPKI(dir string) (*PKI, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	p := &PKI{
		CAFile: in("ca.pem"), CertFile: in("client.pem"), KeyFile: in("client.key"),
		serverBundle: in("server.pem"), jwksFile: in("jwks.json"), pool: x509.NewCertPool(),
	}
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "testbed"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	server, serverErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, ca)
	client, clientErr := issue(&x509.Certificate{Subject: pkix.Name{CommonName: User}}, ca)
	p.tokenKey, err = rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(serverErr, clientErr, err); err != nil {
		return nil, err
	}
	p.pool.AddCert(ca.Leaf)
	p.server, p.client = server.Certificate, client.Certificate
	p.serverCert, p.serverKey = server.certPEM, server.keyPEM
	jwks := fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, base64URL(p.tokenKey.N.Bytes()))
	for path, content := range map[string][]byte{
		p.CAFile: ca.certPEM, p.CertFile: client.certPEM, p.KeyFile: client.keyPEM,
		p.serverBundle: slices.Concat(server.keyPEM, server.certPEM), p.jwksFile: jwks,
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
	}
	return p, nil
}

type identity struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

// issue signs the template with the signer's key, or with its own if signer is nil.
func issue(template *x509.Certificate, signer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	parent, parentKey := template, crypto.PrivateKey(key)
	if signer != nil {
		parent, parentKey = signer.Leaf, signer.PrivateKey
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	id := &identity{
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	id.Certificate, err = tls.X509KeyPair(id.certPEM, id.keyPEM)
	return id, errors.Join(certErr, keyErr, err)
}

// ServerPEM returns the server's certificate and its key.
func (p *PKI) ServerPEM() (cert, key []byte) { return p.serverCert, p.serverKey }

// ServerTLS configures a server, which may require a client certificate.
func (p *PKI) ServerTLS(clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{p.server}, ClientCAs: p.pool, ClientAuth: clients}
}

// ClientTLS configures a client with its certificate.
func (p *PKI) ClientTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{p.client}, RootCAs: p.pool}
}

// Token returns a signed JWT for [User], which a broker with this PKI accepts until it expires.
func (p *PKI) Token(expires time.Time) (string, error) {
	claims := fmt.Appendf(nil, `{"sub":%q,"aud":%q,"iat":%d,"exp":%d}`, User, tokenAudience, expires.Add(-2*time.Hour).Unix(), expires.Unix())
	signed := base64URL([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + base64URL(claims)
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, p.tokenKey, crypto.SHA256, sum[:])
	return signed + "." + base64URL(signature), err
}

func base64URL(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

// SelfSigned returns a PEM certificate that is valid between two times, and its key.
func SelfSigned(from, until time.Time) (cert, key []byte, err error) {
	id, err := issue(&x509.Certificate{NotBefore: from, NotAfter: until}, nil)
	if err != nil {
		return nil, nil, err
	}
	return id.certPEM, id.keyPEM, nil
}
