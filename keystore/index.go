package keystore

import (
	"math/rand/v2"
	"slices"
)

// termSize is the length of a term's hash in the index. The terms of private records are hashed
// under the token key, so the index does not give their labels away.
const termSize = 12

// present is the value of an entry whose key says everything.
var present = []byte{1}

func (t *Txn) hashTerm(term []byte, private bool) []byte {
	key := make([]byte, partSize)
	if private {
		key = t.key.part(indexPart)
	}
	hash := keyedHash(key, []byte("term"), term)
	return hash[:termSize]
}

func (t *Txn) index(r *Record, terms [][]byte) (hashes []byte, err error) {
	for _, term := range terms {
		hash := t.hashTerm(term, r.Private)
		if err := t.writer.Put(numbered(indexPrefix+string(hash), r.ID), present); err != nil {
			return nil, err
		}
		hashes = append(hashes, hash...)
	}
	return hashes, nil
}

// Lookup returns the IDs of the records that the transaction sees and that have a term, in order.
func (t *Txn) Lookup(term []byte) (ids []uint64, err error) {
	for _, private := range []bool{false, true} {
		if private && t.key == nil {
			break
		}
		err := t.reader.Scan([]byte(indexPrefix+string(t.hashTerm(term, private))), func(key, _ []byte) error {
			id, err := numberIn(key)
			ids = append(ids, id)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Mark notes a name for as long as the token lasts.
func (t *Txn) Mark(name []byte) error {
	if marked, err := t.Marked(name); marked || err != nil {
		return err
	}
	t.writer.Announce()
	return t.writer.Put([]byte(markPrefix+string(name)), present)
}

// Marked reports whether Mark has noted a name.
func (t *Txn) Marked(name []byte) (bool, error) {
	value, err := t.reader.Get([]byte(markPrefix + string(name)))
	return value != nil, err
}

// changes lists the last records that were changed or deleted, so that a process with many keys in
// its cache drops only those.
type changes struct {
	Count  uint64   `json:"count"`
	Recent []uint64 `json:"recent"`
}

const recentChanges = 128

// unrelatedChanges returns a list that continues no other.
func unrelatedChanges() changes { return changes{Count: rand.Uint64N(1 << 62)} }

func (t *Txn) noteChange(id uint64) error {
	var c changes
	if err := t.load(changesKey, &c); err != nil {
		return err
	}
	c.Count++
	c.Recent = append(c.Recent[max(0, len(c.Recent)+1-recentChanges):], id)
	t.writer.Announce()
	return t.save(changesKey, c)
}

// ChangesSince returns how many changes there have ever been, and the records that those after the
// first seen touched. If it no longer knows them all, complete is false.
func (t *Txn) ChangesSince(seen uint64) (count uint64, ids []uint64, complete bool, err error) {
	var c changes
	if err := t.load(changesKey, &c); err != nil {
		return 0, nil, false, err
	}
	if seen > c.Count || c.Count-seen > uint64(len(c.Recent)) {
		return c.Count, nil, false, nil
	}
	return c.Count, c.Recent[uint64(len(c.Recent))-(c.Count-seen):], true, nil
}
