package paged

// Counts visits each different key in order, with how often it is there.
func (f *Forest) Counts(t Tree, visit func(key float64, count int64)) {
	if t != 0 {
		n := f.load(t)
		f.Counts(n.left, visit)
		visit(n.key, n.count)
		f.Counts(n.right, visit)
	}
}

// AddMore puts a key that is already there in so many times more.
func (f *Forest) AddMore(t Tree, key float64, times int64) Tree {
	if times == 0 {
		return t
	}
	n := f.load(t)
	switch {
	case key < n.key:
		n.left = f.AddMore(n.left, key, times)
	case key > n.key:
		n.right = f.AddMore(n.right, key, times)
	default:
		n.count += times
	}
	n.total += times
	return f.store(t, n)
}
