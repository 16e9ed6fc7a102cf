package config

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// UseServers points the pipeline at other servers, which need no credentials,
// and forgets how the config reached its own. The arguments are a broker's
// address and two URLs. A name and topics that the config lacks are made up.
func (c *Config) UseServers(broker, registry, redis string) {
	k := &c.Kafka
	k.Brokers = []string{broker}
	k.SchemaRegistry = registry
	k.TLS = TLS{}
	k.SASL = SASL{}
	k.ReplicationFactor = -1
	k.Registry = Registry{SubjectStrategy: k.Registry.SubjectStrategy, AutoRegister: true}
	c.Redis = Redis{URL: redis, CheckpointEvery: c.Redis.CheckpointEvery}
	// A trial must not write into the real pipeline's store, where it would collect that one's files.
	c.State = State{Grace: c.State.Grace, KeepRows: c.State.KeepRows, FileRows: c.State.FileRows}
	c.Name = cmp.Or(c.Name, "demo")
	k.Input = cmp.Or(k.Input, c.Name+"-events")
	k.Output = cmp.Or(k.Output, c.Name+"-encoded")
	k.DeadLetter = cmp.Or(k.DeadLetter, c.Name+"-rejected")
	for i, t := range c.Targets {
		if t.Labels != nil {
			t.Labels.Topic = cmp.Or(t.Labels.Topic, c.Name+"-labels-"+strconv.Itoa(i+1))
		}
	}
	// A token that is unresolved must not become a server that needs none.
	c.source.unresolved = slices.DeleteFunc(c.source.unresolved, func(e *Error) bool { return !strings.HasPrefix(e.Key, "http.") })
}

// normalizeConnections checks and tidies addresses and URLs. It lets keys be
// missing, since file commands need none of them.
func (c *Config) normalizeConnections() error {
	k := &c.Kafka
	r := &c.Redis
	if k.ReplicationFactor == 0 {
		return c.Errorf("kafka.replication_factor", "must be at least 1, or -1 for the broker's default")
	}
	if c.HTTP.Listen != "" && !isAddress(c.HTTP.Listen) {
		return c.Errorf("http.listen", `is not HOST:PORT, such as "127.0.0.1:9464", or ":9464" for every interface`)
	}
	if err := c.normalizeAdvertise(); err != nil {
		return err
	}
	c.implyTLS("kafka.tls", &k.TLS)
	return cmp.Or(
		c.normalizeAddresses("kafka.brokers", &k.Brokers),
		c.normalizeAddresses("redis.addrs", &r.Addrs),
		c.normalizeURL(endpoint{"kafka.schema_registry", "kafka.registry", "http", &k.SchemaRegistry, &k.Registry.TLS, &k.Registry.Username, &k.Registry.Password}),
		c.normalizeURL(endpoint{"kafka.sasl.oauth.token_url", "kafka.sasl.oauth", "http", &k.SASL.OAuth.TokenURL, &k.SASL.OAuth.TLS, &k.SASL.OAuth.ClientID, &k.SASL.OAuth.ClientSecret}),
		c.normalizeURL(endpoint{"redis.url", "redis", "redis", &r.URL, &r.TLS, &r.Username, &r.Password}),
	)
}

func (c *Config) implyTLS(path string, t *TLS) {
	if !c.source.written(path + ".enabled") {
		t.Enabled = *t != TLS{}
	}
}

func isAddress(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || strings.ContainsAny(host, "@/ ") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

func (c *Config) normalizeAddresses(path string, addrs *[]string) error {
	*addrs = strings.FieldsFunc(strings.Join(*addrs, ","), func(r rune) bool { return r == ',' || r == ' ' })
	for i, addr := range *addrs {
		if !isAddress(addr) {
			// The address is not shown, as it might be a URL with a password.
			return c.Errorf(path, "address %d is not HOST:PORT; give the port, and no scheme or user", i+1)
		}
	}
	return nil
}

// endpoint is a URL with the settings that the URL can also carry.
type endpoint struct {
	key, section, scheme string
	url                  *string
	tls                  *TLS
	user                 *string
	password             *Secret
}

var redisDatabase = regexp.MustCompile(`^(/\d{0,9})?$`)

// normalizeAdvertise allows no credentials, since every caller and the brokers get to see the URL.
func (c *Config) normalizeAdvertise() error {
	h := &c.HTTP
	if h.Advertise == "" {
		return nil
	}
	h.Advertise = strings.TrimSuffix(h.Advertise, "/")
	u, err := url.Parse(h.Advertise)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || strings.ContainsAny(h.Advertise, "?#") {
		return c.Errorf("http.advertise", "is not a URL such as http://HOST:PORT, with no user, ? or # part")
	}
	return nil
}

// normalizeURL moves credentials out of a URL. No message shows the URL or the
// parser's complaint: in one that is malformed, any part may be the password.
func (c *Config) normalizeURL(e endpoint) error {
	if *e.url == "" {
		return nil
	}
	u, err := url.Parse(*e.url)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != e.scheme && u.Scheme != e.scheme+"s" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return c.Errorf(e.key, "is not a URL such as %s://HOST:PORT or %[1]ss://HOST:PORT; a password in it needs percent-encoding, or a key of its own under %s", e.scheme, e.section)
	case u.RawQuery != "" || u.Fragment != "":
		return c.Errorf(e.key, "takes no ? or # part; options are keys under %s", e.section)
	case e.scheme == "redis" && !redisDatabase.MatchString(u.Path):
		return c.Errorf(e.key, "must end with the port or a database number, as in redis://localhost:6379/0")
	}
	password, _ := u.User.Password()
	if password != "" && e.password.IsSet() || u.User.Username() != "" && *e.user != "" {
		return c.Errorf(e.key, "holds credentials that are also keys under %s; keep one", e.section)
	}
	*e.user = cmp.Or(*e.user, u.User.Username())
	if password != "" {
		*e.password = NewSecret(password)
	}
	u.User = nil
	*e.url = u.String()

	path := e.section + ".tls"
	secure := u.Scheme != e.scheme
	c.implyTLS(path, e.tls)
	if e.tls.Enabled && !secure {
		return c.Errorf(path, "has no effect, as %s is not encrypted; start that with %ss://", e.key, e.scheme)
	}
	if secure && !e.tls.Enabled && c.source.written(path+".enabled") {
		return c.Errorf(path+".enabled", "is false, but %s starts with %ss://; change one", e.key, e.scheme)
	}
	e.tls.Enabled = secure
	return nil
}

// rule is a condition that is a mistake, with the key to blame and the cure.
type rule struct {
	broken       bool
	key, problem string
}

func (c *Config) firstBroken(rules ...rule) error {
	for _, r := range rules {
		if r.broken {
			return c.Errorf(r.key, "%s", r.problem)
		}
	}
	return nil
}

func (t TLS) pairRule(path string) rule {
	return rule{(t.CertFile == "") != (t.KeyFile == ""), path, "mutual TLS needs both cert_file and key_file"}
}

func (c *Config) checkKafkaAccess() error {
	s := c.Kafka.SASL
	r := c.Kafka.Registry
	byToken := s.Mechanism == OAuthBearer
	byPassword := s.Mechanism != "" && !byToken
	hasUser := s.Username != "" || s.Password.IsSet()
	hasClient := s.OAuth.TokenURL != "" || s.OAuth.ClientID != "" || s.OAuth.ClientSecret.IsSet()
	return c.firstBroken(
		c.Kafka.TLS.pairRule("kafka.tls"), r.TLS.pairRule("kafka.registry.tls"), s.OAuth.TLS.pairRule("kafka.sasl.oauth.tls"),
		rule{s.Mechanism == "" && (hasUser || hasClient || s.Token.IsSet()), "kafka.sasl.mechanism", "is missing; use plain, scram-sha-256, scram-sha-512 or oauthbearer"},
		rule{byPassword && (s.Username == "" || !s.Password.IsSet()), "kafka.sasl", s.Mechanism + " needs username, and password or password_file"},
		rule{byPassword && (hasClient || s.Token.IsSet() || len(s.Extensions) > 0), "kafka.sasl", "token, oauth and extensions are for mechanism: oauthbearer; change that or remove them"},
		rule{byToken && hasUser, "kafka.sasl", "oauthbearer takes no username or password; a client's go under oauth, as client_id and client_secret"},
		rule{byToken && hasClient == s.Token.IsSet(), "kafka.sasl", "oauthbearer needs exactly one of token, token_file and oauth"},
		rule{hasClient && (s.OAuth.TokenURL == "" || s.OAuth.ClientID == ""), "kafka.sasl.oauth", "needs token_url and client_id"},
		rule{r.Token.IsSet() && (r.Username != "" || r.Password.IsSet()), "kafka.registry.token", "cannot be combined with a user and password; keep one"},
		rule{r.Password.IsSet() && r.Username == "", "kafka.registry.username", "is missing; a password needs its user"},
	)
}

func (c *Config) checkRedisAccess() error {
	r := c.Redis
	sentinel := r.Sentinel.Master != ""
	u, err := url.Parse(r.URL)
	return c.firstBroken(
		rule{r.URL == "", "redis.url", "is missing; checkpoints need a Redis, such as redis://localhost:6379/0"},
		r.TLS.pairRule("redis.tls"),
		rule{r.Username != "" && !r.Password.IsSet(), "redis.password", "is missing; a user needs one (a password alone goes in a URL as redis://:PASSWORD@HOST)"},
		rule{r.Cluster && sentinel, "redis.cluster", "cannot be combined with sentinel; keep one"},
		rule{r.Cluster && err == nil && strings.Trim(u.Path, "/0") != "", "redis.url", "a cluster has only database 0; remove the number"},
		rule{!sentinel && (r.Sentinel.Username != "" || r.Sentinel.Password.IsSet()), "redis.sentinel.master", "is missing; give the name under which the sentinels watch the master"},
		rule{len(r.Addrs) > 0 && !r.Cluster && !sentinel, "redis.addrs", "needs cluster: true or sentinel.master; a single server has only its url"},
	)
}
