package connect_test

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/testbed"
	"github.com/streamenc/streamenc/pipeline/connect"
)

// useKafka writes a record, which takes several connections.
func useKafka(t *testing.T, c *config.Config) error {
	topic := rand.Text()
	client, err := connect.Kafka(t.Context(), c, kgo.DefaultProduceTopic(topic), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, topic)
	must(t, err)
	must(t, client.ProduceSync(t.Context(), kgo.StringRecord("hello")).FirstErr())
	return nil
}

func kafkaAt(addr, settings string) string {
	return fmt.Sprintf("kafka: {brokers: [%q], %s}", addr, settings)
}

// kafkaAttempts is what holds for kfake and Apache Kafka alike, given a
// plaintext listener, one with mutual TLS, and one with TLS and SASL.
func (l lab) kafkaAttempts(t *testing.T, plaintext, mutual, sasl string) []attempt {
	l.write(t, "password", testbed.Password+"\n")
	attempts := []attempt{
		{"plaintext", kafkaAt(plaintext, "compression: zstd"), ""},
		{"dead seeds first", kafkaAt(closedAddr(t)+","+closedAddr(t)+","+plaintext, ""), ""},
		{"nothing listens", kafkaAt(closedAddr(t), ""), "connection refused; check kafka.brokers"},
		{"mutual TLS", kafkaAt(mutual, "tls: {TRUST, CERTIFICATE}"), ""},
		{"no client certificate", kafkaAt(mutual, "tls: {TRUST}"), "cannot connect to Kafka"},
		{"foreign client certificate", kafkaAt(mutual, "tls: {TRUST, FOREIGN_PAIR}"), "cannot connect to Kafka"},
		{"foreign server", kafkaAt(mutual, "tls: {FOREIGN_CA, CERTIFICATE}"), "set kafka.tls.ca_file"},
		{"foreign server, not verified", kafkaAt(mutual, "tls: {FOREIGN_CA, CERTIFICATE, insecure_skip_verify: true}"), ""},
		{"another server name", kafkaAt(mutual, "tls: {TRUST, CERTIFICATE, server_name: other}"), "kafka.tls.server_name"},
		{"TLS left out", kafkaAt(mutual, ""), "TLS"},
		{"TLS to plaintext", kafkaAt(plaintext, "tls: {enabled: true}"), "TLS"},
		{"no CA file", kafkaAt(mutual, "tls: {ca_file: absent.pem}"), "c.yaml:2: kafka.tls.ca_file: open"},
		{"CA file not PEM", kafkaAt(mutual, "tls: {ca_file: password}"), "holds no PEM certificate"},
		{"key not PEM", kafkaAt(mutual, "tls: {cert_file: password, key_file: password}"), "must be a PEM pair"},
		{"SASL left out", kafkaAt(sasl, "tls: {TRUST}"), "is SASL missing?"},
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		as := func(credentials string) string {
			return kafkaAt(sasl, "tls: {TRUST}, sasl: {mechanism: "+mechanism+", "+credentials+"}")
		}
		attempts = append(attempts,
			attempt{mechanism, as("username: USER, password_file: password"), ""},
			attempt{mechanism + " wrong password", as("username: USER, password: WRONG"), "credentials"},
			attempt{mechanism + " unknown user", as("username: nobody, password: PASSWORD"), "credentials"},
		)
	}
	return attempts
}

func TestEmbeddedKafka(t *testing.T) {
	l := newLab(t)
	start := func(options ...kfake.Opt) string {
		cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
		must(t, err)
		t.Cleanup(cluster.Close)
		return cluster.ListenAddrs()[0]
	}
	sasl := []kfake.Opt{kfake.TLS(l.pki.ServerTLS(tls.NoClientCert)), kfake.EnableSASL()}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		sasl = append(sasl, kfake.Superuser(mechanism, testbed.User, testbed.Password))
	}
	l.try(t, useKafka, l.kafkaAttempts(t, start(), start(kfake.TLS(l.pki.ServerTLS(tls.RequireAndVerifyClientCert))), start(sasl...)))
}

func (l lab) startHTTPS(t *testing.T, clients tls.ClientAuthType, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = l.pki.ServerTLS(clients), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestRealKafka(t *testing.T) {
	testbed.RequireReal(t)
	l := newLab(t)
	broker, err := testbed.StartKafka(testbed.KafkaOptions{PKI: l.pki})
	must(t, err)
	defer broker.Close()
	l.try(t, useKafka, l.kafkaAttempts(t, broker.Addr, broker.MutualTLS, broker.SASL))

	token := func(issuer *testbed.PKI, life time.Duration) string {
		token, err := issuer.Token(time.Now().Add(life))
		must(t, err)
		return token
	}
	valid := token(l.pki, time.Hour)
	var issued atomic.Int32
	provider := l.startHTTPS(t, tls.NoClientCert, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != testbed.User || secret != testbed.Password || r.FormValue("scope") != "read write" || r.FormValue("audience") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.FormValue("client_secret"))
			return
		}
		issued.Add(1)
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": 3600}`, valid)
	}))
	bearer := func(settings string) string {
		return kafkaAt(broker.SASL, "tls: {TRUST}, sasl: {mechanism: oauthbearer, "+settings+"}")
	}
	client := func(settings string) string {
		return bearer("oauth: {token_url: " + provider + ", client_id: USER, scopes: [read, write], params: {audience: kafka}, " + settings + "}")
	}
	l.try(t, useKafka, []attempt{
		{"SASL to plaintext", kafkaAt(broker.Addr, "sasl: {mechanism: plain, username: USER, password: PASSWORD}"), "this listener takes no SASL"},
		{"token", bearer("token: '" + valid + "', extensions: {logicalCluster: one}"), ""},
		{"expired token", bearer("token: '" + token(l.pki, -time.Hour) + "'"), "check the credentials under kafka.sasl"},
		{"foreign token", bearer("token: '" + token(l.foreign, time.Hour) + "'"), "check the credentials under kafka.sasl"},
		{"client credentials", client("client_secret: PASSWORD, tls: {TRUST}"), ""},
		{"wrong client secret", client("client_secret: WRONG, tls: {TRUST}"), "401 Unauthorized invalid_client; check kafka.sasl.oauth"},
		{"foreign provider", client("client_secret: PASSWORD, tls: {FOREIGN_CA}"), "check kafka.sasl.oauth"},
	})
	if issued.Load() != 1 {
		t.Errorf("one client asked for %d tokens", issued.Load())
	}

	l.write(t, "token", token(l.pki, -time.Hour))
	rotating := l.config(t, bearer("token_file: token"))
	l.write(t, "token", valid)
	must(t, useKafka(t, rotating))
}
