package encoder

import (
	"bytes"
	"encoding/binary"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// A key row starts with the key's length and holds the key itself, if that
// fits. Otherwise it holds keyIsBlob, the key's first bytes, and at keyBlobAt a
// blob with the rest. That of an erased category holds only keyIsRetired.
const (
	keyWidth     = 16
	keyIsRetired = 0xFE
	keyIsBlob    = 0xFF
	keyBlobAt    = 8
)

// noCategory stands for a category that a dictionary has not numbered.
const noCategory = 0

// dictionary numbers the categories of one `by`, from 1. Totals and waiting
// labels hold these numbers in place of the text. A number is reused only after
// its [collector] has found nothing that refers to it.
//
// An erased category's number is retired until then: it has no text, no totals and
// no place in the index, and the observations that still have it teach only everyone.
type dictionary struct {
	// by has the identities of its fields, and names their spelling in the spec.
	by, names []string
	// fields says where each of by is in [Event.Fields].
	fields []int
	keyStore
	collector
	// current is the number of the category being encoded or looked up.
	current                uint32
	tuple, scratch, joined []byte
	// guesses has the likely number of each prefetched event's key, or noCategory.
	// touched takes the bytes that prefetching reads.
	guesses []uint32
	touched byte
	// numbers has the category of each of a batch's events.
	numbers []uint32
	// search is nil unless a [Search] must hear of each new key.
	search *keySearch
}

// keyStore is the part of a dictionary that outlives a change of spec.
type keyStore struct {
	keys  paged.Rows
	long  *paged.Blobs
	index paged.Index
	// stamps has, for each key in a sealed row, the stamp of the newest file with one.
	stamps paged.Rows
	// churn counts the keys added since the last collection. With what its tables have dropped, that bounds the unused ones.
	churn int
	// retired counts the keys that are.
	retired int
}

func newDictionary(by, names []string, fields []int) *dictionary {
	store := keyStore{keys: paged.NewPackedRows(keyWidth), long: paged.NewBlobs(), stamps: newStamps()}
	return &dictionary{by: by, names: names, fields: fields, keyStore: store}
}

// keyOf returns the key that an event teaches. It spares the usual one a call.
func (d *dictionary) keyOf(fields [][]byte) []byte {
	if len(d.fields) == 1 {
		return fields[d.fields[0]]
	}
	return d.keyAt(d.fields, fields)
}

// keyAt joins the event's fields at some places. Each but the last has its length in front,
// so that two tuples never share a key.
func (d *dictionary) keyAt(places []int, fields [][]byte) []byte {
	if len(places) == 1 {
		return fields[places[0]]
	}
	d.tuple = d.tuple[:0]
	for i, at := range places {
		if i < len(places)-1 {
			d.tuple = binary.AppendUvarint(d.tuple, uint64(len(fields[at])))
		}
		d.tuple = append(d.tuple, fields[at]...)
	}
	return d.tuple
}

// key returns the key in a row of d.keys that is not retired, valid until the next call.
func (d *dictionary) key(r paged.Row) []byte {
	if r[0] == keyIsBlob {
		d.joined = append(append(d.joined[:0], r[1:keyBlobAt]...), d.long.Get(paged.Blob(r.Int(keyBlobAt)), &d.scratch)...)
		return d.joined
	}
	return r[1 : 1+r[0]]
}

func (d *dictionary) has(id uint32, key []byte) bool {
	r := d.keys.Get(int64(id))
	switch {
	case r == nil:
		return false
	case r[0] >= keyWidth:
		return r[0] == keyIsBlob && bytes.Equal(d.key(r), key)
	}
	return bytes.Equal(r[1:1+r[0]], key)
}

// find returns the key's number, or noCategory.
func (d *dictionary) find(key []byte, hash uint32) uint32 {
	id, _ := d.index.Find(hash, func(id uint32) bool { return d.has(id, key) })
	return id
}

// intern returns the key's number, giving it one if it is new.
func (d *dictionary) intern(key []byte) uint32 {
	hash := paged.Hash(key)
	if id := d.find(key, hash); id != noCategory {
		return id
	}
	id, r := d.keys.Allocate()
	if len(key) < keyWidth {
		r[0] = byte(copy(r[1:], key))
	} else {
		r[0] = keyIsBlob
		rest := key[copy(r[1:keyBlobAt], key):]
		r.SetInt(keyBlobAt, int64(d.long.Put(rest)))
	}
	d.index.Insert(hash, id)
	d.churn++
	if d.search != nil {
		d.search.newKeys = append(d.search.newKeys, id)
	}
	return id
}

// free deletes a key, given its row.
func (d *dictionary) free(id int64, r paged.Row) {
	if r[0] == keyIsRetired {
		d.retired--
	} else {
		d.freeText(id, r)
	}
	d.keys.Delete(id)
	d.stamps.Delete(id)
}

func (d *dictionary) freeText(id int64, r paged.Row) {
	d.index.Remove(paged.Hash(d.key(r)), uint32(id))
	if r[0] == keyIsBlob {
		d.long.Free(paged.Blob(r.Int(keyBlobAt)))
	}
}

// retire takes a category's text and totals, and leaves its number to the collector.
func (d *dictionary) retire(id uint32) {
	for _, t := range d.tables {
		t.drop(id)
	}
	r := d.keys.Edit(int64(id))
	d.freeText(int64(id), r)
	clear(r)
	r[0] = keyIsRetired
	d.retired++
}

// isRetired takes a number that is in use. It reads no key unless some are retired.
func (d *dictionary) isRetired(id uint32) bool { return d.retired > 0 && d.hasRetiredKey(id) }

func (d *dictionary) hasRetiredKey(id uint32) bool {
	r := d.keys.Get(int64(id))
	return r != nil && r[0] == keyIsRetired
}

func (d *dictionary) parts() paged.Parts {
	return paged.Join(paged.Parts{Arrays: []*paged.Rows{&d.keys}}, d.long.Parts())
}

// reindex rebuilds the index of loaded keys, and reports whether they are safe to use.
func (d *dictionary) reindex() bool {
	if !d.keys.Allocated() || !d.long.Sound() {
		return false
	}
	d.index.Reserve(d.keys.Count() * 3 / 4)
	for id, r := range d.keys.All() {
		if r[0] == keyIsRetired {
			d.retired++
			continue
		}
		if r[0] >= keyWidth && (r[0] != keyIsBlob || !d.long.Holds(paged.Blob(r.Int(keyBlobAt)))) {
			return false
		}
		d.index.Insert(paged.Hash(d.key(r)), uint32(id))
	}
	return true
}
