package config_test

import (
	"testing"
	"time"

	"github.com/streamenc/streamenc/config"
)

func withStandby(t *testing.T, more string) *config.Config {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte("partitioned_by: card\nfeatures: [{name: n, kind: count, by: [card]}]\n"+more))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestStandbysAreWarmByDefaultOnlyWithOneShard(t *testing.T) {
	for more, want := range map[string]int{
		"":                                 1,
		"standby: {warm: false}":           0,
		"shards: 6":                        0,
		"shards: 6\nstandby: {warm: true}": 4,
		"shards: 6\nstandby: {warm: true, max_shards: 9}": 6,
	} {
		if got := withStandby(t, more).ShardsFollowed(); got != want {
			t.Errorf("%q: follows %d shards, want %d", more, got, want)
		}
	}
}

func TestAnOwnerHasALimitOfLagOnlyIfThatIsWritten(t *testing.T) {
	const owner, standby = true, false
	unwritten, written := withStandby(t, ""), withStandby(t, "standby: {max_lag: 10s}")
	if unwritten.RefusesLag(time.Hour, owner) || !unwritten.RefusesLag(11*time.Second, standby) || unwritten.RefusesLag(10*time.Second, standby) {
		t.Error("by default, only a standby should refuse, past 10s")
	}
	if !written.RefusesLag(11*time.Second, owner) || written.RefusesLag(10*time.Second, owner) {
		t.Error("an owner should refuse past the limit that is written")
	}
}
