package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamenc/streamenc/internal/testbed"
)

func namedACL() *kadm.ACLBuilder { return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral) }

// grantLeastRights gives the pipeline's user the ACLs that docs/security.md lists for a run.
func grantLeastRights(s *scene, labels string) {
	grant(s,
		namedACL().Topics(s.Input, labels).Operations(kadm.OpRead),
		namedACL().Topics(s.Output, s.Rejected).Operations(kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate),
		namedACL().Topics(s.Journal).Operations(kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate),
		kadm.NewACLs().TransactionalIDs(s.Name+"-shard-").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpWrite),
		namedACL().Groups(s.Name+"-owners", s.Name).Operations(kadm.OpRead),
	)
}

// grant gives the pipeline's user ACLs that it lacks, and waits until the broker has them.
func grant(s *scene, acls ...*kadm.ACLBuilder) {
	admin := kadm.NewClient(s.Client())
	granted := func() int {
		all := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Operations(kadm.OpAny).Allow().AllowHosts()
		results, err := admin.DescribeACLs(s.Context(), all)
		s.Must(err)
		return len(results[0].Described)
	}
	count := granted()
	for _, acl := range acls {
		results, err := admin.CreateACLs(s.Context(), acl.Allow("User:"+testbed.User))
		s.Must(err)
		for _, result := range results {
			s.Must(result.Err)
			count++
		}
	}
	s.Eventually("the ACLs to reach the broker", func() bool { return granted() == count })
}

func TestTheDocumentedACLsAreEnough(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	pki, err := testbed.NewPKI(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// The test itself comes in through the plaintext listener, with every right.
	broker, err := testbed.StartKafka(testbed.KafkaOptions{PKI: pki, Properties: []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	s := newSceneOn(t, &testbed.Servers{Kafka: broker.Addr, Registry: shared.Registry, Redis: shared.Redis})
	s.Env["KAFKA"], s.Env["PASSWORD"] = broker.SASL, testbed.Password
	labels := s.Name + "-labels"
	config := s.Config(`
event: {id: card}
targets: {fraud: {labels: {topic: "${NAME}-labels", value: 1, horizon: 1d}}}
features: [{name: risk, by: [card]}]` + live + fmt.Sprintf(`
  tls: {ca_file: %q}
  sasl: {mechanism: scram-sha-512, username: %s, password: "${PASSWORD}"}`, pki.CAFile, testbed.User))
	s.CreateTopic(s.Input, 2)
	s.CreateTopic(labels, 1)
	cards := s.Schema(s.Input, cardSchema)
	good, tombstone := cards.Record("a", map[string]any{"card": "a"}), cards.Record("b", map[string]any{"card": "b"})
	tombstone.Value = nil
	s.Produce(good, tombstone)

	s.Run(1, "run", "-c", config, "--until-end").WantLog("AUTHORIZATION_FAILED")

	s.WantFindings(1, config, "error +topic "+s.Input, "error +topic "+s.Journal, "error +group "+s.Name+"-owners", "error +transactions")

	grantLeastRights(s, labels)
	s.WantFindings(0, config, "note +topic "+s.Input+" .*grant DescribeConfigs")
	// The second run recovers, which reads the journal.
	for runs := 1; runs <= 2; runs++ {
		log := s.MustRun("run", "-c", config, "--until-end", "--log-level", "debug").Stderr()
		if strings.Contains(log, "AUTHORIZATION_FAILED") || strings.Contains(log, testbed.Password) {
			t.Error("the log shows a refusal or the password")
		}
		if encoded, rejected := len(s.Read(s.Output)), len(s.Read(s.Rejected)); encoded != runs || rejected != 1 {
			t.Fatalf("%d encoded and %d rejected after run %d", encoded, rejected, runs)
		}
		s.Produce(cards.Record("a", map[string]any{"card": "c"}))
	}
	s.WantFindings(0, config, "ok +state")
	s.MustRun("status", "-c", config)
	// The output's rights let the user see it, but not read it.
	s.WantFindings(1, s.Config(strings.NewReplacer("-in\n", "-out\n", "-out\n", "-in\n").Replace(s.Text(config))),
		"error +topic "+s.Output+" +this user lacks READ", "error +topic "+s.Input+" +this user lacks WRITE")
	if offsets, err := kadm.NewClient(s.Client()).FetchOffsets(s.Context(), s.Name); err != nil || len(offsets[s.Input]) == 0 {
		t.Errorf("offsets for lag tools: %v, %v", offsets, err)
	}

	published, replayed := s.Name+"-published", s.Name+"-replayed"
	writers := [][]string{
		{"publish", "-c", config, "-i", s.Write("cards.csv", "card\na\n"), "--topic", published},
		{"replay", "-c", config, "--topic", replayed},
	}
	grant(s, namedACL().Topics(published, replayed).Operations(kadm.OpWrite, kadm.OpCreate))
	for _, args := range writers {
		s.Run(1, args...).WantLog("describe the settings of topic")
	}
	grant(s, namedACL().Topics(published, replayed).Operations(kadm.OpDescribeConfigs))
	for _, args := range writers {
		s.MustRun(args...)
	}

	t.Log("Without Delete on the journal, a run that would trim it warns and goes on.")
	s.Env["SNAPSHOT_EVERY"] = "1ms"
	s.Env["SNAPSHOTS_KEPT"] = "1"
	trimming := s.Config(s.UseFolder() + withSnapshots + s.Text(config))
	s.WantFindings(0, trimming, "warning +topic "+s.Journal+" +this user lacks DELETE")
	s.MustRun("run", "-c", trimming, "--until-end")
	s.ExpireBehind(s.Snapshots()[0])
	s.MustRun("run", "-c", trimming, "--until-end").WantLog("grant this user Delete on topic " + s.Journal)
	grant(s, namedACL().Topics(s.Journal).Operations(kadm.OpDelete))
	s.MustRun("run", "-c", trimming, "--until-end").WantLog("trimmed the journal")

	erase := []string{"erase", "-c", trimming, "--wait", "0", "card=a"}
	s.Run(1, erase...).WantLog("AUTHORIZATION_FAILED")
	grant(s, namedACL().Topics(s.Name+"-erasures").Operations(kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate))
	s.MustRun(erase...)
	s.MustRun("run", "-c", trimming, "--until-end").WantLog("msg=erased")
}
