package config

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
)

const bucketScheme = "s3://"

// bucketPath is what follows the scheme. It leaves no room for a key in the URL.
var bucketPath = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9](/[A-Za-z0-9_=-][A-Za-z0-9._=-]*)*/?$`)

// HasState reports whether a live run of this config keeps its logs in files.
func (c *Config) HasState() bool {
	awaitsVariable := func(e *Error) bool { return e.Key == "state.dir" || e.Key == "state.store" }
	return c.State.Dir != "" || c.State.Store != "" || slices.ContainsFunc(c.source.unresolved, awaitsVariable)
}

// Sealing says when rows move to files. It has its defaults even with no state section.
func (s State) Sealing() encoder.Sealing {
	return encoder.Sealing{KeepRows: int64(s.KeepRows), FileRows: int64(s.FileRows)}
}

// Bucket splits an s3:// store. The prefix has no slash at either end.
func (s State) Bucket() (bucket, prefix string, ok bool) {
	path, ok := strings.CutPrefix(s.Store, bucketScheme)
	if !ok {
		return "", "", false
	}
	bucket, prefix, _ = strings.Cut(strings.TrimSuffix(path, "/"), "/")
	return bucket, prefix, true
}

// ChoosesPathStyle reports whether state.path_style was written, whether true or false.
func (c *Config) ChoosesPathStyle() bool { return c.source.written("state.path_style") }

// normalizeState shows no bad URL in a message, as it might hold a key.
func (c *Config) normalizeState() error {
	s := &c.State
	if strings.Contains(s.Dir, "://") {
		return c.Errorf("state.dir", "must be a local folder; a bucket goes in state.store")
	}
	s.Dir = c.besideConfig(s.Dir)
	path, isBucket := strings.CutPrefix(s.Store, bucketScheme)
	switch {
	case isBucket && !bucketPath.MatchString(path):
		return c.Errorf("state.store", "is not s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and . _ = -; the server goes in state.endpoint, and keys in state.access_key and state.secret_key")
	case !isBucket && (strings.Contains(s.Store, "://") || strings.HasPrefix(strings.ToLower(s.Store), "s3:")):
		return c.Errorf("state.store", "is neither s3://BUCKET/PREFIX nor a folder's path; for any S3-compatible server write s3://, and put its URL in state.endpoint")
	case !isBucket:
		s.Store = c.besideConfig(s.Store)
	}
	if s.Endpoint == "" {
		s.TLS.Enabled = s.TLS.Enabled || !c.source.written("state.tls.enabled")
		return c.firstBroken(rule{!s.TLS.Enabled, "state.tls.enabled", "is false, but Amazon S3 is reached by TLS; remove it, or give an http:// state.endpoint"})
	}
	if err := c.normalizeURL(endpoint{"state.endpoint", "state", "http", &s.Endpoint, &s.TLS, &s.AccessKey, &s.SecretKey}); err != nil {
		return err
	}
	u, err := url.Parse(s.Endpoint)
	return c.firstBroken(rule{err != nil || strings.Trim(u.Path, "/") != "", "state.endpoint", "must end with the host or port; the bucket goes in state.store, as s3://BUCKET/PREFIX"})
}

func (c *Config) besideConfig(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.source.file), path)
}

// RequireState checks that the state section, if there is one, is complete.
func (c *Config) RequireState() error {
	for _, err := range c.source.unresolved {
		if strings.HasPrefix(err.Key, "state.") {
			return err
		}
	}
	s := c.State
	_, _, isBucket := s.Bucket()
	hasKeys := s.AccessKey != "" || s.SecretKey.IsSet() || s.SessionToken.IsSet()
	hasServer := hasKeys || s.Endpoint != "" || s.Region != "" || s.TLS.CAFile != "" || s.TLS.CertFile != ""
	inFolder := s.Store != "" && !isBucket
	return c.firstBroken(
		rule{s.Store == "" && (s.Dir != "" || hasServer), "state.store", "is missing; state.dir is only a cache, so give s3://BUCKET/PREFIX or a folder that all instances see"},
		rule{c.hasIdleSnapshots(), "state.store", "is missing, and state.snapshots needs it; give s3://BUCKET/PREFIX or a folder that all instances see"},
		rule{s.Store != "" && s.Dir == "", "state.dir", "is missing; give a local folder for the cache, such as /var/lib/streamenc"},
		rule{inFolder && hasServer, "state.store", "is a folder, so endpoint, region, tls and the keys have no effect; remove them, or write s3://BUCKET/PREFIX"},
		rule{inFolder && isWithin(s.Store, s.Dir), "state.store", "is within state.dir, which is a cache that may be emptied; choose a folder outside it"},
		rule{hasKeys && s.AccessKey == "", "state.access_key", "is missing; a secret key or session token needs its key's ID"},
		rule{hasKeys && !s.SecretKey.IsSet(), "state.secret_key", "is missing; give it or secret_key_file, or remove access_key to use the usual sources of AWS credentials"},
		s.TLS.pairRule("state.tls"),
	)
}

func isWithin(path, folder string) bool {
	path, _ = filepath.Abs(path)
	folder, _ = filepath.Abs(folder)
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}
