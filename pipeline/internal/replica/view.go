package replica

import "sync/atomic"

// View is a way to a replica that does not keep it in memory once it has been
// closed, since its successor may need the room. It is safe for concurrent use.
type View struct{ replica atomic.Pointer[Replica] }

// Replica returns nil once that has been closed.
func (v *View) Replica() *Replica { return v.replica.Load() }

// View is for the goroutine that moves the replica on.
func (r *Replica) View() *View {
	if r.view == nil {
		r.view = new(View)
		r.view.replica.Store(r)
	}
	return r.view
}
