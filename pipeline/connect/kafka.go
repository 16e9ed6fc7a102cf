package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/streamenc/streamenc/config"
)

var compressions = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Compression returns a producer's option for kafka.compression. A client changes it, so each needs its own.
func Compression(name string) kgo.Opt { return kgo.ProducerBatchCompression(compressions[name]) }

// KafkaOptions returns the options that every client of the config's brokers
// shares: seeds, TLS, SASL, client ID and logging.
func KafkaOptions(c *config.Config) ([]kgo.Opt, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Kafka.Brokers...),
		kgo.ClientID(c.Kafka.ClientID),
		kgo.DialTimeout(dialTimeout),
		kgo.WithLogger(kafkaLogger{}),
	}
	conf, err := tlsConfig(c, "kafka", c.Kafka.TLS)
	if err != nil {
		return nil, err
	}
	if conf != nil {
		options = append(options, kgo.DialTLSConfig(conf))
	}
	if c.Kafka.SASL.Mechanism == "" {
		return options, nil
	}
	mechanism, err := saslMechanism(c)
	return append(options, kgo.SASL(mechanism)), err
}

// Kafka returns a client with the extra options, once a broker has answered.
func Kafka(ctx context.Context, c *config.Config, extra ...kgo.Opt) (*kgo.Client, error) {
	options, err := KafkaOptions(c)
	if err != nil {
		return nil, err
	}
	if err := probeKafka(ctx, c, options); err != nil {
		return nil, server{"Kafka", strings.Join(c.Kafka.Brokers, ", "), "kafka.brokers", "kafka"}.failure(ctx, err, kafkaCure(err))
	}
	return kgo.NewClient(append(options, extra...)...)
}

// probeKafka asks all seeds at once, so that dead ones cannot use up the time.
// It has clients of its own: they are silent, and join no group.
func probeKafka(ctx context.Context, c *config.Config, options []kgo.Opt) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	results := make(chan error, len(c.Kafka.Brokers))
	for _, broker := range c.Kafka.Brokers {
		client, err := kgo.NewClient(append(slices.Clip(options), kgo.SeedBrokers(broker), kgo.WithLogger(nil))...)
		if err != nil {
			return err
		}
		// Ping outlasts its context while it sets up a connection; closing ends that.
		context.AfterFunc(ctx, client.Close)
		go func() {
			err := client.Ping(ctx)
			if errors.Is(err, kgo.ErrClientClosed) {
				err = ctx.Err()
			}
			results <- err
		}()
	}
	failure := errors.New("no broker is listed")
	for i := range c.Kafka.Brokers {
		err := <-results
		if err == nil {
			return nil
		}
		// A broker that refuses us says more than one that is down.
		if i == 0 || kafkaCure(err) != "" {
			failure = err
		}
	}
	return failure
}

func kafkaCure(err error) string {
	switch {
	case errors.As(err, new(tokenError)):
		return "check kafka.sasl.oauth"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "set kafka.sasl.mechanism to one that this listener has"
	case errors.Is(err, kerr.IllegalSaslState):
		return "this listener takes no SASL; remove kafka.sasl or use another port"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "check the credentials under kafka.sasl"
	}
	return ""
}

// saslMechanism reads its secrets anew for each connection, so that rotated
// files need no restart.
func saslMechanism(c *config.Config) (sasl.Mechanism, error) {
	s := c.Kafka.SASL
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := s.Password.Current()
		return scram.Auth{User: s.Username, Pass: password}, err
	}
	switch s.Mechanism {
	case config.Plain:
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := s.Password.Current()
			return plain.Auth{User: s.Username, Pass: password}, err
		}), nil
	case config.ScramSHA256:
		return scram.Sha256(scramAuth), nil
	case config.ScramSHA512:
		return scram.Sha512(scramAuth), nil
	}
	token := s.Token.Current
	if s.OAuth.TokenURL != "" {
		conf, err := tlsConfig(c, "kafka.sasl.oauth", s.OAuth.TLS)
		if err != nil {
			return nil, err
		}
		token = clientTokens(context.WithValue(context.Background(), oauth2.HTTPClient, httpClient(conf)), s.OAuth)
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		value, err := token()
		return oauth.Auth{Token: value, Extensions: s.Extensions}, err
	}), nil
}

// tokenError is the identity provider's fault, or that of its settings.
type tokenError struct{ error }

// clientTokens returns a function that gives a token, and asks the identity
// provider only when the last one is about to expire.
func clientTokens(ctx context.Context, o config.OAuth) func() (string, error) {
	params := url.Values{}
	for key, value := range o.Params {
		params.Set(key, value)
	}
	source := oauth2.ReuseTokenSource(nil, tokenFunc(func() (*oauth2.Token, error) {
		secret, err := o.ClientSecret.Current()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, probeTimeout-time.Second)
		defer cancel()
		grant := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: params}
		return grant.Token(ctx)
	}))
	return func() (string, error) {
		token, err := source.Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// The reply's body is left out: some providers repeat the request in it.
			err = errors.New(strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode))
		}
		if err != nil {
			return "", tokenError{fmt.Errorf("get a token from %s: %w", o.TokenURL, err)}
		}
		return token.AccessToken, nil
	}
}

type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

// kafkaLogger passes on the client's warnings. Its routine reports, which it
// calls info, show only at our debug level, and its per-request trace never.
type kafkaLogger struct{}

func (kafkaLogger) Level() kgo.LogLevel {
	if slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelWarn
}

func (kafkaLogger) Log(level kgo.LogLevel, message string, keyvals ...any) {
	if level <= kgo.LogLevelWarn && isNews(message) {
		slog.Warn("kafka client: "+message, keyvals...)
	} else {
		slog.Debug("kafka client: "+message, keyvals...)
	}
}

// warned has the time of each of the clients' few kinds of warning.
var warned sync.Map

// isNews lets a warning through every ten seconds. In an outage each of several clients repeats it at every try.
func isNews(message string) bool {
	if last, ok := warned.Load(message); ok && time.Since(last.(time.Time)) < 10*time.Second {
		return false
	}
	warned.Store(message, time.Now())
	return true
}
