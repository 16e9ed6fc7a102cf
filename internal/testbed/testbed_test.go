package testbed_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMisspelledModeIsNotEmbedded(t *testing.T) {
	t.Setenv(testbed.EnvMode, "true")
	if servers, err := testbed.FromEnvironment(); err == nil {
		servers.Close()
		t.Errorf("got %v, want an error", servers)
	}
}

func TestRealServersKeepTheirDataAcrossAKill(t *testing.T) {
	testbed.RequireReal(t)
	servers, err := testbed.Start(true)
	must(t, err)
	defer servers.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()

	client, err := kgo.NewClient(kgo.SeedBrokers(servers.Kafka), kgo.DefaultProduceTopic("t"))
	must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, "t")
	must(t, err)
	must(t, client.ProduceSync(ctx, kgo.StringRecord("kept")).FirstErr())
	must(t, servers.RedisServer.Admin.Set(ctx, "k", "kept", 0).Err())

	must(t, servers.Broker.Restart())
	must(t, servers.RedisServer.Restart())

	client.AddConsumeTopics("t")
	if records := client.PollFetches(ctx).Records(); len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("Kafka has %v after a restart", records)
	}
	if got := servers.RedisServer.Admin.Get(ctx, "k"); got.Val() != "kept" {
		t.Errorf("after a restart: %v", got)
	}
	must(t, servers.Broker.Stop())
}

func TestS3TakesTheUsersKeysAndARealOneNoOthers(t *testing.T) {
	server, err := testbed.StartS3(testbed.Real())
	must(t, err)
	defer server.Close()
	put := func(secret string) error {
		client, err := minio.New(server.Addr, &minio.Options{Creds: credentials.NewStaticV4(testbed.User, secret, ""), Region: testbed.Region})
		must(t, err)
		_, err = client.PutObject(t.Context(), testbed.Bucket, "k", strings.NewReader("kept"), 4, minio.PutObjectOptions{})
		return err
	}
	must(t, put(testbed.Password))
	if testbed.Real() && put("wrong") == nil {
		t.Error("a wrong secret key was taken")
	}
}
