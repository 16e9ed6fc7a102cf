package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
)

// storeStallLimit is how long a request to a bucket may make no progress before it is sent again.
const storeStallLimit = 15 * time.Second

// StateStore returns the durable store of state.store once it has answered a
// listing, or nil if the config has none.
func StateStore(ctx context.Context, c *config.Config) (logstore.Store, error) {
	if err := c.RequireState(); err != nil || !c.HasState() {
		return nil, err
	}
	store, err := newStore(c)
	if err != nil {
		return nil, err
	}
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := store.List(probeCtx, c.Name+"/"); err != nil {
		return nil, StateStoreFailure(ctx, c, err)
	}
	return store, nil
}

// StateStoreFailure adds the likely cure to the error of a call to the state's store.
func StateStoreFailure(ctx context.Context, c *config.Config, err error) error {
	if _, _, isBucket := c.State.Bucket(); !isBucket {
		return fmt.Errorf("cannot use the folder in state.store: %w; check that it is mounted, and that this user can write it", err)
	}
	address := c.State.Store + " on " + cmp.Or(c.State.Endpoint, "Amazon S3")
	return server{"the state's store", address, "state.endpoint", "state"}.failure(ctx, err, bucketCure(err))
}

func newStore(c *config.Config) (logstore.Store, error) {
	bucket, prefix, isBucket := c.State.Bucket()
	if !isBucket {
		return logstore.NewFolder(c.State.Store), nil
	}
	return newBucket(c, bucket, prefix)
}

// Bucket returns the whole of any bucket, with the server and the keys of the state section. It makes no request.
func Bucket(c *config.Config, name string) (logstore.Store, error) { return newBucket(c, name, "") }

func newBucket(c *config.Config, bucket, prefix string) (logstore.Store, error) {
	s := c.State
	endpoint, err := url.Parse(cmp.Or(s.Endpoint, "https://s3.amazonaws.com"))
	if err != nil {
		return nil, c.Errorf("state.endpoint", "is not a URL")
	}
	conf, err := tlsConfig(c, "state", s.TLS)
	if err != nil {
		return nil, err
	}
	transport := httpClient(conf).Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost = 32
	transport.DisableCompression = true
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:        bucketCredentials(s),
		Secure:       endpoint.Scheme == "https",
		Transport:    transport,
		Region:       cmp.Or(s.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		BucketLookup: bucketLookup(c),
		// One attempt: logstore repeats a call itself, and says so in the log.
		MaxRetries: 1,
	})
	if err != nil {
		return nil, c.Errorf("state.endpoint", "%v", err)
	}
	return logstore.NewBucket(client, bucket, prefix, storeStallLimit), nil
}

func bucketLookup(c *config.Config) minio.BucketLookupType {
	switch {
	case !c.ChoosesPathStyle():
		return minio.BucketLookupAuto
	case c.State.PathStyle:
		return minio.BucketLookupPath
	}
	return minio.BucketLookupDNS
}

// bucketCredentials asks no other source if the config has keys.
func bucketCredentials(s config.State) *credentials.Credentials {
	if s.AccessKey != "" {
		return credentials.New(configuredKeys{s})
	}
	return credentials.NewChainCredentials([]credentials.Provider{
		&credentials.EnvAWS{},
		&credentials.FileAWSCredentials{},
		// A web identity token, a container's role, or the machine's.
		&credentials.IAM{Client: &http.Client{Timeout: dialTimeout}},
	})
}

// configuredKeys reads its secrets for each request, so that rotated files need no restart.
type configuredKeys struct{ state config.State }

func (configuredKeys) IsExpired() bool { return true }

func (k configuredKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k configuredKeys) Retrieve() (credentials.Value, error) {
	secret, secretErr := k.state.SecretKey.Current()
	token, tokenErr := k.state.SessionToken.Current()
	value := credentials.Value{AccessKeyID: k.state.AccessKey, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}
	return value, errors.Join(secretErr, tokenErr)
}

func bucketCure(err error) string {
	reply, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !answered:
		return ""
	case reply.Code == minio.NoSuchBucket:
		return "make the bucket, or correct state.store"
	case reply.Code == "InvalidAccessKeyId", reply.Code == "SignatureDoesNotMatch", reply.Code == "ExpiredToken", reply.Code == "InvalidToken":
		return "check state.access_key, state.secret_key and state.session_token, or the AWS credentials that stand in for them"
	case reply.Code == "RequestTimeTooSkewed":
		return "set this machine's clock"
	case reply.Code == "AuthorizationHeaderMalformed", reply.StatusCode == http.StatusMovedPermanently:
		return "set state.region to the bucket's"
	case reply.StatusCode == http.StatusForbidden, reply.StatusCode == http.StatusUnauthorized:
		return "give credentials, and grant them the permissions listed in docs/security.md"
	case reply.StatusCode >= http.StatusInternalServerError:
		return "try again when it is healthy"
	}
	return "check state.endpoint, state.region and state.path_style"
}
