package datum

// DottedNames lists some of the names in a JSON object, to suggest from.
func (d *Datum) DottedNames() []string { return appendNames(nil, d, "") }

func appendNames(names []string, object *Datum, prefix string) []string {
	const mostNames, longest = 1000, 200
	for i := 0; i < len(object.Items) && len(names) < mostNames; i++ {
		switch item := &object.Items[i]; {
		case len(prefix)+len(item.Key) > longest:
		case item.Type == ObjectType:
			names = appendNames(names, item, prefix+string(item.Key)+".")
		default:
			names = append(names, prefix+string(item.Key))
		}
	}
	return names
}

// IsInNull reports whether a dotted name leads into a JSON object that is null.
func (d *Datum) IsInNull(name string) bool {
	for dot, c := range name {
		if c != '.' {
			continue
		}
		if outer := d.Lookup(name[:dot]); outer != Absent && outer.Type == NullType {
			return true
		}
	}
	return false
}
