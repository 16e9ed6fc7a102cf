package connect_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/pipeline/connect"
)

func useRegistry(t *testing.T, c *config.Config) error {
	client, err := connect.Registry(t.Context(), c)
	if err != nil {
		return err
	}
	_, err = client.CreateSchema(t.Context(), "payments-value", sr.Schema{Schema: `"string"`})
	must(t, err)
	return nil
}

func TestRegistry(t *testing.T) {
	l := newLab(t)
	l.write(t, "token", testbed.Password)
	start := func(clients tls.ClientAuthType, options ...srfake.Option) string {
		return l.startHTTPS(t, clients, srfake.NewRegistry(options...).Handler())
	}
	basic := start(tls.NoClientCert, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte(testbed.User+":"+testbed.Password))))
	bearer := start(tls.NoClientCert, srfake.WithAuth("Bearer "+testbed.Password))
	mutual := start(tls.RequireAndVerifyClientCert)
	// listing answers the list of subjects in its own way, and all else as a registry.
	listing := func(status int, body string) string {
		mux := http.NewServeMux()
		mux.Handle("/", srfake.NewRegistry().Handler())
		mux.HandleFunc("GET /schemas/types", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, `["AVRO"]`) })
		mux.HandleFunc("GET /subjects", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprint(w, body)
		})
		return l.startHTTPS(t, tls.NoClientCert, mux)
	}
	at := func(url, settings string) string {
		return fmt.Sprintf("kafka: {schema_registry: %q, registry: {%s}}", url, settings)
	}
	const refused = "check the username and password, or the token, under kafka.registry"
	l.try(t, useRegistry, []attempt{
		{"basic", at(basic, "tls: {TRUST}, username: USER, password: PASSWORD"), ""},
		{"basic in the URL", at(strings.Replace(basic, "//", "//USER:PASSWORD@", 1), "tls: {TRUST}"), ""},
		{"wrong password in the URL", at(strings.Replace(basic, "//", "//USER:WRONG@", 1), "tls: {TRUST}"), refused},
		{"no password", at(basic, "tls: {TRUST}"), refused},
		{"bearer", at(bearer, "tls: {TRUST}, token_file: token"), ""},
		{"wrong token", at(bearer, "tls: {TRUST}, token: WRONG"), refused},
		{"mutual TLS", at(mutual, "tls: {TRUST, CERTIFICATE}"), ""},
		{"no client certificate", at(mutual, "tls: {TRUST}"), "cannot connect to the Schema Registry"},
		{"foreign client certificate", at(mutual, "tls: {TRUST, FOREIGN_PAIR}"), "cannot connect to the Schema Registry"},
		{"unknown authority", at(basic, ""), "set kafka.registry.tls.ca_file"},
		{"nothing listens", at("http://"+closedAddr(t), ""), "connection refused; check kafka.schema_registry"},
		{"wrong path", at(mutual+"/v2", "tls: {TRUST, CERTIFICATE}"), "404 Not Found; check kafka.schema_registry"},
		{"a web page", at(listing(200, "<html>\n"), "tls: {TRUST}"), "is not a registry"},
		{"unhealthy", at(listing(503, "<html>\n"), "tls: {TRUST}"), "503 Service Unavailable"},
		{"may not list", at(listing(403, `{"error_code": 40301, "message": "denied"}`), "tls: {TRUST}"), ""},
	})
	if client, err := connect.Registry(t.Context(), l.config(t, "")); client != nil || err != nil {
		t.Errorf("with no registry: %v, %v", client, err)
	}
}
