package replica

import "context"

// Kept is an owner's replica between two of its sessions. The next one can go on
// from it with no load, if nothing has been committed since. It is also what a
// [Follower] keeps, and a promotion then applies what has been committed since.
//
// It serves one promotion at most. A nil Kept holds nothing.
type Kept struct {
	// replica is nil once it has been taken or dropped.
	replica   *Replica
	journalID string
	// follows means that a [Follower] has had it, and moved that it is no longer the state that an owner left.
	follows, moved bool
}

// Keep is for an owner whose machine is in the state after an entry that it has
// committed, and whose next session has the same config. NextAt is the journal
// offset after that entry.
func (r *Replica) Keep(nextAt int64) *Kept {
	r.nextAt = nextAt
	return &Kept{replica: r, journalID: r.journal.ID}
}

// Holds reports whether the state is still there.
func (k *Kept) Holds() bool { return k != nil && k.replica != nil }

// HasMoved reports whether a follower has loaded the state, or taken it past the entry that it was kept at.
func (k *Kept) HasMoved() bool { return k != nil && k.moved }

// Drop frees the state, so that it is not in memory or on disk beside the one that replaces it.
func (k *Kept) Drop() {
	if k.Holds() {
		k.replica.Close()
		k.replica = nil
	}
}

// endsJournal reports whether the state is that after the journal's last entry.
//
// Any other owner commits a setup before all else, and a commit of our own that
// was in doubt has been settled by the fence. Either would be a later entry. An
// owner that fences us after this look makes our setup fail to commit.
func (k *Kept) endsJournal(j *Journal, last Entry) bool {
	return j.HasID(k.journalID) && last.Exists() &&
		last.Number == k.replica.machine.Number() && last.Offset+1 == k.replica.nextAt
}

// take gives the replica up for promotion. If its new setup is then not committed,
// it is ahead of the journal, so it cannot be had again.
func (k *Kept) take(ctx context.Context, j *Journal) *Replica {
	r := k.replica
	k.replica = nil
	r.journal = j
	j.shard.files = r.files
	if r.files != nil {
		r.files.SetContext(ctx)
	}
	return r
}
