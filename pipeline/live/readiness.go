package live

// Readiness counts a standby as ready once it is known that it could take over
// and, if it is warm, that it can answer. A rolling update must be able to go on
// past it then, and only then.
func (in *instance) Readiness() (state string, ready bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	state, ready = in.readiness()
	in.wasReady = in.wasReady || ready
	return state, ready
}

func (in *instance) readiness() (state string, ready bool) {
	unsettled := !in.joined || (len(in.owners) == 0 && !in.outlook.known)
	switch {
	case in.ctx.Err() != nil:
		return "stopping", false
	case len(in.owners) == 0 && in.outlook.refusal != nil:
		return "unfit: " + in.outlook.refusal.Error(), false
	case unsettled && in.answersMeanwhile():
		return "standby", true
	case unsettled:
		return "joining", false
	case len(in.owners) > 0:
		return in.ownerReadiness()
	case !in.followersAreFresh():
		return "catching up", false
	}
	return "standby", true
}

// answersMeanwhile reports whether an instance that is between places in the group
// still has fresh states. A coordinator's death puts all instances there at once.
func (in *instance) answersMeanwhile() bool {
	for _, o := range in.owners {
		if !in.isFresh(o.shard) {
			return false
		}
	}
	hasAny := len(in.owners)+len(in.followers) > 0
	return in.wasReady && in.mostFollowed() > 0 && hasAny && in.followersAreFresh()
}

func (in *instance) ownerReadiness() (state string, ready bool) {
	state = "running"
	for _, o := range in.owners {
		switch {
		case in.runs(o.shard):
		case in.wasReady && in.isFresh(o.shard):
			state = "promoting"
		default:
			return "recovering", false
		}
	}
	// Later, a follower's trouble must not keep lookups from the shards that run here.
	if !in.wasReady && !in.followersAreFresh() {
		return "catching up", false
	}
	return state, true
}
