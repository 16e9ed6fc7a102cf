// Package config reads streamenc's YAML file into validated settings.
//
// The struct tags are the only description of the file's keys:
//
//	yaml      the key; "-" for a field that is not one
//	doc       its meaning, in a sentence
//	default   its value when left out
//	enum      the values allowed, in any letter case
//	min, max  the bounds of a number, duration or size
//	required  the key must be written
//	unless    a key that lifts required
//	keyed     a list is written as a mapping, whose keys go to this field
//	several   a list may be written in place of the value, and goes to this field as written
//	lazy      only Kafka commands need it, so only they mind an unset ${VAR} or unreadable secret
//
// In enum and doc, a name in braces stands for a list from the encoder's table of kinds.
//
// A key that ends in _file is a path, relative to the config file. A [Secret]
// under KEY can also be given as KEY_file.
package config

import "github.com/streamenc/streamenc/encoder"

// Config is one pipeline. Get one from [Load] or [Parse]. Its spec is built and
// validated once, there, so a later change to a field does not reach [Config.Spec].
type Config struct {
	Name          string      `yaml:"name" lazy:"true" doc:"Names the checkpoint, the consumer groups and the pipeline's own topics."`
	Event         Event       `yaml:"event" doc:"The fields that give an event its time and identity."`
	Fields        []Derived   `yaml:"fields" keyed:"Name" doc:"Fields that are derived from the event's own, as NAME: EXPRESSION."`
	TimeFields    []TimeField `yaml:"times" keyed:"Name" doc:"The event's fields that are read as times in a way of their own, by name."`
	Targets       []Target    `yaml:"targets" keyed:"Name" doc:"The labels to learn from, by name."`
	Features      []Feature   `yaml:"features" required:"true" doc:"The values to add to each event, in order."`
	Order         Order       `yaml:"order" doc:"How partitions are merged by time."`
	Shards        int         `yaml:"shards" default:"1" min:"1" max:"4096" doc:"The number of independent parts that the work is split into."`
	PartitionedBy string      `yaml:"partitioned_by" doc:"The field that the input topic is partitioned by; required with shards."`
	Kafka         Kafka       `yaml:"kafka" lazy:"true" doc:"The brokers, topics and schemas."`
	Redis         Redis       `yaml:"redis" lazy:"true" doc:"Where checkpoints are kept."`
	State         State       `yaml:"state" lazy:"true" doc:"Keeps open events, windows and ids in files. Left out: in memory and Redis."`
	HTTP          HTTP        `yaml:"http" lazy:"true" doc:"Metrics, probes and lookups."`
	Standby       Standby     `yaml:"standby" lazy:"true" doc:"What an instance does with the shards that others run."`
	Limits        Limits      `yaml:"limits" doc:"Bounds on memory and on the size of a transaction."`

	source *source
	spec   encoder.Spec
	// origins has the place in Features of each of the spec's.
	origins []int
	// scopes starts with that of events.
	scopes      []*fieldScope
	expressions []compiled
	warnings    []*Error
}

// Event says how to read an event's time and id.
type Event struct {
	Time       string     `yaml:"time" doc:"The time field. Left out: the Kafka record timestamp, or a file's row order."`
	TimeUnit   string     `yaml:"time_unit" enum:"d,h,m,s,ms,us,ns" doc:"The unit of time fields that are plain numbers."`
	TimeFormat string     `yaml:"time_format" doc:"The strftime pattern of time fields that are text, if not ISO 8601."`
	TimeZone   string     `yaml:"time_zone" default:"UTC" doc:"The IANA zone of times that state none."`
	ID         string     `yaml:"id" doc:"The id field; required with labels or dedupe."`
	Dedupe     Duration   `yaml:"dedupe" min:"1us" doc:"Rejects an event whose id was accepted at most this long before."`
	Where      Expression `yaml:"where" doc:"An expression that says which records are events; the others are left out."`
	Tombstones string     `yaml:"tombstones" default:"reject" enum:"reject,skip" doc:"What becomes of a record with no value, among events or labels."`
	// From is a pointer so that Event can be compared.
	From *From `yaml:"from" doc:"Fields that are not in a Kafka record's value, as NAME: key, key.FIELD or header.NAME."`
}

// TimeField says how one field is read as a time.
type TimeField struct {
	Name   string `yaml:"-"`
	Unit   string `yaml:"unit" enum:"d,h,m,s,ms,us,ns" doc:"The field's unit, if it is a number. Left out: its schema's, or else event.time_unit."`
	Format string `yaml:"format" doc:"The field's strftime pattern. Left out: event.time_format."`
	Zone   string `yaml:"zone" doc:"The IANA zone whose clocks the field shows, also as a number. Left out: event.time_zone for text, and UTC for a number."`
}

// Target is one kind of label.
type Target struct {
	Name         string   `yaml:"-"`
	Field        string   `yaml:"field" doc:"The label's field: in the event, or with labels in the label record."`
	Type         string   `yaml:"type" default:"binary" enum:"binary,continuous,multiclass" doc:"The range of the label."`
	Classes      []Scalar `yaml:"classes" doc:"The values of a multiclass label."`
	Start        *float64 `yaml:"start" doc:"The running prior until the first label is known."`
	Weight       string   `yaml:"weight" doc:"The event's field that weighs its label."`
	Delay        Duration `yaml:"delay" doc:"How long after the event its label is known."`
	KnownAt      string   `yaml:"known_at" doc:"The event's field that says when its label became known."`
	Default      Scalar   `yaml:"default" doc:"With known_at, the label of an event until its own is known."`
	DefaultAfter Duration `yaml:"default_after" default:"0s" doc:"How long after the event the default applies."`
	Labels       *Labels  `yaml:"labels" doc:"Labels come apart from their events, on a topic or in a file."`
}

// Labels describes a stream of labels that join their events by id.
type Labels struct {
	Topic        string     `yaml:"topic" lazy:"true" doc:"The topic of label records, which may be that of the events."`
	Format       string     `yaml:"format" lazy:"true" enum:"avro,json,protobuf" doc:"The encoding of label records. Left out: kafka.format."`
	SchemaFile   string     `yaml:"schema_file" lazy:"true" doc:"The Avro schema or .proto file of label records that are not framed for a registry."`
	Message      string     `yaml:"message" lazy:"true" doc:"The Protobuf message of label records, where no frame names it."`
	ID           string     `yaml:"id" doc:"The label record's field that holds the event's id. Left out: the name in event.id."`
	Time         string     `yaml:"time" doc:"The label record's field that says when it arrived. Left out: its Kafka timestamp."`
	Value        Scalar     `yaml:"value" doc:"The label that every record means, in place of field."`
	Horizon      Duration   `yaml:"horizon" required:"true" min:"1us" doc:"How long an event stays open to labels, such as 90d."`
	Early        Duration   `yaml:"early" default:"1h" doc:"How long a label waits for its event."`
	Default      Scalar     `yaml:"default" doc:"The label of an event that has none yet."`
	DefaultAfter Duration   `yaml:"default_after" default:"0s" doc:"How long after the event the default applies."`
	Where        Expression `yaml:"where" doc:"An expression that says which records are labels; the others are left out."`
	// These are pointers so that Labels can be compared.
	Fields *[]Derived   `yaml:"fields" keyed:"Name" doc:"Fields that are derived from the label record's own, as NAME: EXPRESSION."`
	From   *From        `yaml:"from" doc:"The label record's fields that are not in its value, as NAME: key, key.FIELD or header.NAME."`
	Times  *[]TimeField `yaml:"times" keyed:"Name" doc:"The label record's fields that are read as times in a way of their own, by name."`
}

// Feature is one statistic of one category, or an expression.
type Feature struct {
	Name        string   `yaml:"name" required:"true" doc:"The name of the output field."`
	Kind        string   `yaml:"kind" default:"mean" enum:"{kinds}" doc:"The statistic."`
	By          []string `yaml:"by" required:"true" unless:"expr" doc:"The fields that make the category, such as [merchant], or [] for all events together."`
	Of          string   `yaml:"of" doc:"The target; a {kinds that need a target} may leave it out when there is only one."`
	Smoothing   Scalar   `yaml:"smoothing" doc:"The prior's weight in a mean: a number (10 if left out) or auto."`
	Prior       Scalar   `yaml:"prior" default:"running" doc:"What a mean shrinks toward: running, a number or an earlier mean feature."`
	MinCount    float64  `yaml:"min_count" default:"0" doc:"A mean of less weight than this is its prior."`
	Window      Duration `yaml:"window" several:"Windows" min:"1us" doc:"Only labels known within this time count. A list gives one feature for each, named NAME_WINDOW."`
	HalfLife    Duration `yaml:"half_life" min:"1us" doc:"A label's weight halves each time that this passes."`
	ForgetAfter Duration `yaml:"forget_after" min:"1us" doc:"A category starts again after this long without a label."`
	StartEmpty  bool     `yaml:"start_empty" default:"false" doc:"Lets a running pipeline add this feature without its history."`

	Windows []Scalar   `yaml:"-"`
	Field   string     `yaml:"field" doc:"In place of a target, the field whose value each event teaches at its own time."`
	Where   Expression `yaml:"where" doc:"An expression that says which events the feature learns from."`
	Label   Scalar     `yaml:"label" doc:"For since_last and since_first of a target, the only label that counts."`
	Q       float64    `yaml:"q" doc:"The share of values at or below a quantile, above 0 and at most 1."`
	Offset  Duration   `yaml:"offset" doc:"Gives the value that the category had this long before the event."`
	ReadBy  []string   `yaml:"read_by" doc:"The fields that spell the category which an event reads; it still teaches that of by."`
	Ties    string     `yaml:"ties" enum:"seen" doc:"With seen, an event also sees those of its own instant that were read before it."`
	Expr    Expression `yaml:"expr" doc:"In place of kind and by, an expression over the event's fields and earlier features."`
	Empty   *float64   `yaml:"empty" doc:"The value in place of null."`
	Output  bool       `yaml:"output" default:"true" doc:"Write the feature; if false, only later features use it."`
}

// Order tunes the merge of partitions.
type Order struct {
	Wait     Duration `yaml:"wait" default:"0s" doc:"How long an event is held for earlier ones to arrive."`
	Late     string   `yaml:"late" default:"encode" enum:"encode,reject" doc:"What becomes of an event older than the clock."`
	MaxAhead Duration `yaml:"max_ahead" default:"1s" doc:"How far a record's time may be ahead of its arrival in Kafka."`
	MaxStall Duration `yaml:"max_stall" default:"5s" doc:"How long an open transaction or unreachable partition holds the merge."`
}

// Kafka names the brokers, topics and schemas.
type Kafka struct {
	Brokers           []string `yaml:"brokers" doc:"HOST:PORT of some brokers; an entry may hold several, with commas."`
	Input             string   `yaml:"input" doc:"The topic of events."`
	Output            string   `yaml:"output" doc:"The topic of events with their features."`
	DeadLetter        string   `yaml:"dead_letter" doc:"The topic of rejected records. Left out: NAME-rejected."`
	Format            string   `yaml:"format" default:"avro" enum:"avro,json,protobuf" doc:"The encoding of events, and so of the output."`
	SchemaRegistry    string   `yaml:"schema_registry" doc:"The URL of the Schema Registry."`
	SchemaFile        string   `yaml:"schema_file" doc:"The Avro schema or .proto file of events that are not framed for a registry."`
	Message           string   `yaml:"message" doc:"The Protobuf message of events, where no frame names it."`
	Partitioner       string   `yaml:"partitioner" enum:"java,librdkafka" doc:"How producers choose the input's partition, from a key that is the text of partitioned_by."`
	OutputKey         string   `yaml:"output_key" doc:"Keys and partitions the output by this field."`
	FieldPrefix       string   `yaml:"field_prefix" default:"streamenc" doc:"Begins the names of the added as_of and late fields."`
	OnMissingField    string   `yaml:"on_missing_field" default:"stop" enum:"stop,reject,missing" doc:"What to do with a record whose schema lacks a configured field."`
	Compression       string   `yaml:"compression" default:"snappy" enum:"none,gzip,snappy,lz4,zstd" doc:"The codec of what is produced."`
	ReplicationFactor int      `yaml:"replication_factor" default:"-1" min:"-1" max:"32767" doc:"Replicas of the topics that are created; -1 is the broker's default."`
	SessionTimeout    Duration `yaml:"session_timeout" default:"6s" min:"100ms" max:"1h" doc:"How long a silent instance keeps its shards."`
	ClientID          string   `yaml:"client_id" default:"streamenc" doc:"The client ID that brokers log and set quotas by."`
	TLS               TLS      `yaml:"tls" doc:"TLS to the brokers."`
	SASL              SASL     `yaml:"sasl" doc:"Authentication to the brokers."`
	Registry          Registry `yaml:"registry" doc:"How the Schema Registry is used."`
}

// TLS configures one kind of connection. [Parse] sets Enabled if another key or the URL implies it.
type TLS struct {
	Enabled            bool   `yaml:"enabled" doc:"Use TLS. Any other key here implies it, as does an https or rediss URL."`
	CAFile             string `yaml:"ca_file" doc:"PEM certificates to trust in place of the system's."`
	CertFile           string `yaml:"cert_file" doc:"The PEM client certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" doc:"The client certificate's PEM key, not encrypted."`
	ServerName         string `yaml:"server_name" doc:"The name to expect in the server's certificate, if not its host."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" default:"false" doc:"Accept any server certificate; for trials only."`
}

// The SASL mechanisms.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
	OAuthBearer = "oauthbearer"
)

// SASL is authentication to the brokers.
type SASL struct {
	Mechanism  string            `yaml:"mechanism" enum:"plain,scram-sha-256,scram-sha-512,oauthbearer" doc:"The SASL mechanism."`
	Username   string            `yaml:"username" doc:"The user, for plain and scram."`
	Password   Secret            `yaml:"password" doc:"The user's password."`
	Token      Secret            `yaml:"token" doc:"The bearer token, for oauthbearer."`
	OAuth      OAuth             `yaml:"oauth" doc:"Gets and renews tokens by the client credentials grant."`
	Extensions map[string]string `yaml:"extensions" doc:"SASL extensions sent with a token."`
}

// OAuth is an OAuth 2.0 client that asks for its own tokens.
type OAuth struct {
	TokenURL     string            `yaml:"token_url" doc:"The identity provider's token endpoint."`
	ClientID     string            `yaml:"client_id" doc:"The OAuth client."`
	ClientSecret Secret            `yaml:"client_secret" doc:"The client's secret."`
	Scopes       []string          `yaml:"scopes" doc:"The scopes to ask for."`
	Params       map[string]string `yaml:"params" doc:"Further parameters of the request, such as audience."`
	TLS          TLS               `yaml:"tls" doc:"TLS to the identity provider."`
}

// Registry says how the Schema Registry is used.
type Registry struct {
	SubjectStrategy string   `yaml:"subject_strategy" default:"topic" enum:"topic,record,topic_record" doc:"How the output schema's subject is named."`
	AutoRegister    bool     `yaml:"auto_register" default:"true" doc:"Register the output schema; if false it must be there already."`
	Grace           Duration `yaml:"grace" default:"1m" doc:"How long to go on asking for a schema that the registry says it lacks."`
	Username        string   `yaml:"username" doc:"The user, for basic authentication."`
	Password        Secret   `yaml:"password" doc:"The user's password."`
	Token           Secret   `yaml:"token" doc:"A bearer token, in place of user and password."`
	TLS             TLS      `yaml:"tls" doc:"TLS to the registry."`
}

// Redis says where checkpoints are kept. [Parse] moves a user and password
// out of the URL, so that it is safe to print.
type Redis struct {
	URL             string   `yaml:"url" doc:"redis://HOST:PORT/DB, or rediss:// for TLS: the server, a sentinel or a cluster node."`
	CheckpointEvery Duration `yaml:"checkpoint_every" default:"5s" min:"1ms" doc:"The time between checkpoints."`
	Username        string   `yaml:"username" doc:"The ACL user."`
	Password        Secret   `yaml:"password" doc:"The password."`
	Cluster         bool     `yaml:"cluster" default:"false" doc:"The URL names a node of a Redis Cluster."`
	Sentinel        Sentinel `yaml:"sentinel" doc:"The URL names a Redis Sentinel."`
	Addrs           []string `yaml:"addrs" doc:"HOST:PORT of further sentinels or cluster nodes."`
	TLS             TLS      `yaml:"tls" doc:"TLS to Redis and its sentinels."`
}

// Sentinel finds the Redis master.
type Sentinel struct {
	Master   string `yaml:"master" doc:"The name under which the sentinels watch the master."`
	Username string `yaml:"username" doc:"The sentinels' own ACL user."`
	Password Secret `yaml:"password" doc:"The sentinels' own password."`
}

// State says where the sealed part of the state is kept. [Parse] makes its
// folders relative to the config file.
type State struct {
	Dir          string   `yaml:"dir" doc:"The local folder that caches the files."`
	Store        string   `yaml:"store" doc:"The durable copy: s3://BUCKET/PREFIX, or a folder that all instances see."`
	Endpoint     string   `yaml:"endpoint" doc:"The URL of the S3 server. Left out: Amazon S3."`
	Region       string   `yaml:"region" doc:"The bucket's region. Left out: AWS_REGION, or else the server is asked."`
	PathStyle    bool     `yaml:"path_style" doc:"Name the bucket in the path, not in the host. Left out: as suits the endpoint."`
	AccessKey    string   `yaml:"access_key" doc:"The access key's ID. Left out: the usual sources of AWS credentials."`
	SecretKey    Secret   `yaml:"secret_key" doc:"The access key's secret."`
	SessionToken Secret   `yaml:"session_token" doc:"The token of a temporary access key."`
	TLS          TLS      `yaml:"tls" doc:"TLS to the S3 server."`
	Grace        Duration `yaml:"grace" default:"1h" min:"1ms" doc:"How long the store keeps a file that no checkpoint lists."`
	KeepRows     int      `yaml:"keep_rows" default:"262144" min:"0" max:"1073741824" doc:"How many of each log's newest rows stay in memory."`
	FileRows     int      `yaml:"file_rows" default:"65536" min:"512" max:"16777216" doc:"How many rows are sealed into one file."`

	Snapshots Snapshots `yaml:"snapshots" doc:"The backups that a run keeps in the store."`
}

// HTTP configures the server of a live run.
type HTTP struct {
	Listen string `yaml:"listen" doc:"HOST:PORT to serve on. Left out: no server."`
	Token  Secret `yaml:"token" doc:"The bearer token that /v1/ requires."`

	Advertise string `yaml:"advertise" doc:"The URL at which callers reach this instance. Instances that have one redirect lookups to each other."`
	MaxDue    int    `yaml:"max_due" default:"100000" min:"1" max:"10000000" doc:"A lookup with at is refused if more observations than this fall due by its time."`

	TLS ServerTLS `yaml:"tls" doc:"Serve HTTPS in place of HTTP."`
}

// Limits bounds what a run holds.
type Limits struct {
	Memory      Bytes `yaml:"memory" doc:"The run stops, checkpointed, when it needs more than this."`
	Held        Bytes `yaml:"held" default:"256MiB" min:"1KiB" doc:"The most record data to hold while it waits for its turn."`
	StepRecords int   `yaml:"step_records" default:"50000" min:"1" doc:"The most records in one transaction."`

	WaitingLabels    int `yaml:"waiting_labels" min:"1" doc:"The most labels of a target to hold for events that have not come. Left out: one for each 4 KiB of memory, if that is set."`
	FirstRejections  int `yaml:"first_rejections" default:"20" min:"0" max:"5000" doc:"The run stops if this many records fail on a topic that has never had one accepted; 0 never stops."`
	RejectionsInARow int `yaml:"rejections_in_a_row" default:"0" min:"0" max:"5000" doc:"The run stops if this many of a topic's records fail in a row, at any time; 0 never stops."`
}

// JournalTopic is the topic in which the pipeline records its steps.
func (c *Config) JournalTopic() string { return c.Name + "-journal" }

// ErasuresTopic is the topic in which requests to erase wait. The first one creates it.
func (c *Config) ErasuresTopic() string { return c.Name + "-erasures" }

// LabelTopic returns the topic of a target's labels, or "" if it has none.
func (c *Config) LabelTopic(target string) string {
	for _, t := range c.Targets {
		if t.Name == target && t.Labels != nil {
			return t.Labels.Topic
		}
	}
	return ""
}

// LabelsAmongEvents reports whether a target's labels are records of the events' own topic.
func (c *Config) LabelsAmongEvents(target string) bool {
	return c.Kafka.Input != "" && c.LabelTopic(target) == c.Kafka.Input
}
