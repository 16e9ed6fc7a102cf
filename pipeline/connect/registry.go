package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/config"
)

// Registry returns a client once the Schema Registry has answered, or nil if
// the config names none.
func Registry(ctx context.Context, c *config.Config) (*sr.Client, error) {
	if c.Kafka.SchemaRegistry == "" {
		return nil, nil
	}
	conf, err := tlsConfig(c, "kafka.registry", c.Kafka.Registry.TLS)
	if err != nil {
		return nil, err
	}
	client, err := sr.NewClient(
		sr.URLs(c.Kafka.SchemaRegistry), sr.HTTPClient(httpClient(conf)), sr.UserAgent("streamenc"),
		sr.PreReq(func(request *http.Request) error { return authorize(request, c.Kafka.Registry) }),
	)
	if err != nil {
		return nil, err
	}
	if cure, err := probeRegistry(ctx, client); err != nil {
		return nil, server{"the Schema Registry", c.Kafka.SchemaRegistry, "kafka.schema_registry", "kafka.registry"}.failure(ctx, err, cure)
	}
	return client, nil
}

func authorize(request *http.Request, r config.Registry) error {
	if r.Token.IsSet() {
		token, err := r.Token.Current()
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	}
	password, err := r.Password.Current()
	if r.Username != "" {
		request.SetBasicAuth(r.Username, password)
	}
	return err
}

// probeRegistry lists subjects, which every compatible registry can do. A
// wrong path must fail here: later its 404s would pass for unknown schemas,
// and send good records to the dead-letter topic.
func probeRegistry(ctx context.Context, client *sr.Client) (cure string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var body []byte
	err = client.Do(sr.WithParams(ctx, sr.Limit(1)), http.MethodGet, "/subjects", nil, &body)
	const wrongURL = "check kafka.schema_registry, with its scheme and path"
	if err == nil && json.Unmarshal(body, new([]string)) != nil {
		return wrongURL, errors.New("what answers there is not a registry")
	}
	reply, answered := errors.AsType[*sr.ResponseError](err)
	if request, failed := errors.AsType[*url.Error](err); failed {
		return "", request.Err // without the URL, twice over
	} else if !answered {
		return "", err
	}
	// The body is left out: it may be a whole web page, or repeat our credentials.
	err = fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	switch {
	case reply.StatusCode == http.StatusForbidden && client.Do(ctx, http.MethodGet, "/schemas/types", nil, new([]string)) == nil:
		// The registry knows us, and listing is not a right that we need.
		return "", nil
	case reply.StatusCode == http.StatusUnauthorized, reply.StatusCode == http.StatusForbidden:
		return "check the username and password, or the token, under kafka.registry", err
	case reply.StatusCode >= http.StatusInternalServerError:
		return "try again when it is healthy", err
	}
	return wrongURL, err
}
