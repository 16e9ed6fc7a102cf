package encoder

import (
	"bytes"
	"encoding/binary"
)

// A key row starts with the key's length and holds the key itself, if that
// fits. Otherwise it holds keyIsBlob, the key's first bytes, and at keyBlobAt a
// blob with the rest.
const (
	keyWidth  = 16
	keyIsBlob = 0xFF
	keyBlobAt = 8
)

// dictionary numbers the categories of one `by`, from 1. Totals and waiting
// labels hold these numbers in place of the text.
type dictionary struct {
	by []string
	// fields says where each of by is in [Event.Fields].
	fields []int
	keyStore
	// current is the number of the category being encoded or looked up.
	current                uint32
	tuple, scratch, joined []byte
	// guesses has the likely number of each prefetched event's key, or 0.
	guesses []uint32
}

// keyStore is the part of a dictionary that outlives a change of spec.
type keyStore struct {
	keys  rows
	long  *blobs
	index index
	// churn counts what may have left keys unused since the last collection.
	churn int
}

func newDictionary(by []string, fields []int) *dictionary {
	return &dictionary{by: by, fields: fields, keyStore: keyStore{keys: rows{width: keyWidth}, long: newBlobs()}}
}

// keyOf joins the event's fields. Each but the last has its length in front,
// so that two tuples never share a key.
func (d *dictionary) keyOf(fields [][]byte) []byte {
	if len(d.fields) == 1 {
		return fields[d.fields[0]]
	}
	d.tuple = d.tuple[:0]
	for i, at := range d.fields {
		if i < len(d.fields)-1 {
			d.tuple = binary.AppendUvarint(d.tuple, uint64(len(fields[at])))
		}
		d.tuple = append(d.tuple, fields[at]...)
	}
	return d.tuple
}

// key returns the key in a row of d.keys, valid until the next call.
func (d *dictionary) key(r row) []byte {
	if r[0] == keyIsBlob {
		d.joined = append(append(d.joined[:0], r[1:keyBlobAt]...), d.long.get(blob(r.int(keyBlobAt)), &d.scratch)...)
		return d.joined
	}
	return r[1 : 1+r[0]]
}

func (d *dictionary) has(id uint32, key []byte) bool {
	r := d.keys.get(int64(id))
	return r != nil && bytes.Equal(d.key(r), key)
}

// find returns the key's number, or 0.
func (d *dictionary) find(key []byte, hash uint32) uint32 {
	id, _ := d.index.find(hash, func(id uint32) bool { return d.has(id, key) })
	return id
}

// intern returns the key's number, giving it one if it is new.
func (d *dictionary) intern(key []byte) uint32 {
	hash := hashOf(key)
	if id := d.find(key, hash); id != 0 {
		return id
	}
	id, r := d.keys.allocate()
	if len(key) < keyWidth {
		r[0] = byte(copy(r[1:], key))
	} else {
		r[0] = keyIsBlob
		rest := key[copy(r[1:keyBlobAt], key):]
		r.setInt(keyBlobAt, int64(d.long.put(rest)))
	}
	d.index.insert(hash, id)
	d.churn++
	return id
}

// retain frees every key that needed does not mark. It has a bitmap for each page.
func (d *dictionary) retain(needed []bitmap) {
	for id, r := range d.keys.all() {
		if needed[id>>pageShift].has(int(id & (pageRows - 1))) {
			continue
		}
		d.index.remove(hashOf(d.key(r)), uint32(id))
		if r[0] == keyIsBlob {
			d.long.free(blob(r.int(keyBlobAt)))
		}
		d.keys.delete(id)
	}
	d.churn = 0
}

// collect frees the keys of d that no totals and no waiting label refer to.
// Marking and sweeping now and then keeps reference counts off the hot path;
// it waits for enough churn to pay for the scan.
func (e *Encoder) collect(d *dictionary) {
	cost := d.keys.count + pageRows/4
	if d.churn <= cost/2 {
		return
	}
	for _, s := range e.sources {
		for _, held := range s.observations() {
			if held != nil {
				cost += held.count
			}
		}
	}
	if d.churn <= cost/2 {
		return
	}
	needed := make([]bitmap, d.keys.first+int64(len(d.keys.pages)))
	for _, s := range e.sources {
		s.markNeeded(d, needed)
	}
	d.retain(needed)
}

func (s *source) markNeeded(d *dictionary, needed []bitmap) {
	for column, used := range s.dictionaries {
		if used != d {
			continue
		}
		for _, held := range s.observations() {
			if held == nil {
				continue
			}
			for _, r := range held.all() {
				if id := observation(r).category(column); id != 0 {
					needed[id>>pageShift].set(int(id & (pageRows - 1)))
				}
			}
		}
	}
	for _, t := range s.tables {
		if t.dictionary != d {
			continue
		}
		for n := range needed {
			if p := t.rows.page(int64(n) << pageShift); p != nil {
				for i, word := range p.used {
					needed[n][i] |= word
				}
			}
		}
	}
}
