package etcdstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	random "math/rand/v2"
	"slices"
	"sync"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/warphsm/warphsm/keystore"
)

const (
	// By default etcd takes 128 operations along any path of nested transactions, and 1.5 MiB.
	groupSize   = 64
	maxGroups   = 62
	stagedBytes = 512 << 10
	scanPage    = 1000
	// The cache holds the small entries that nearly every transaction reads.
	cachedEntries = 1024
	cachedValue   = 4 << 10
)

// A tx reads one revision of a token, and holds its writes until commit.
type tx struct {
	store *store
	head  head
	// base is the revision that wrote the head, and snapshot the one at which entries are read.
	base, snapshot int64
	reads          *cache
	turn           turn

	writes                      map[string][]byte // nil deletes
	cleared, announced, removed bool
}

func (t *tx) prefix() string { return t.store.data + t.head.Generation + "/" }

func (t *tx) Get(key []byte) ([]byte, error) {
	if value, written := t.writes[string(key)]; written || t.cleared {
		return value, nil
	}
	if value, cached := t.reads.get(string(key)); cached {
		return value, nil
	}
	found, err := t.store.get(t.prefix()+string(key), etcd.WithRev(t.snapshot))
	if err != nil {
		return nil, err
	}
	var value []byte
	if len(found.Kvs) > 0 {
		value = found.Kvs[0].Value
	}
	t.reads.put(string(key), value)
	return value, nil
}

func (t *tx) Scan(prefix []byte, visit func(key, value []byte) error) error {
	from := t.prefix() + string(prefix)
	end := etcd.GetPrefixRangeEnd(from)
	for more := !t.cleared; more; {
		page, err := t.store.get(from, etcd.WithRange(end), etcd.WithRev(t.snapshot), etcd.WithLimit(scanPage))
		if err != nil {
			return err
		}
		for _, entry := range page.Kvs {
			if err := visit(entry.Key[len(t.prefix()):], entry.Value); err != nil {
				return err
			}
			from = string(entry.Key) + "\x00"
		}
		more = page.More
	}
	return nil
}

func (t *tx) Put(key, value []byte) error {
	if t.writes == nil {
		t.writes = map[string][]byte{}
	}
	t.writes[string(key)] = value
	return nil
}

func (t *tx) Delete(key []byte) error { return t.Put(key, nil) }

func (t *tx) Clear() error {
	t.writes, t.cleared = nil, true
	return nil
}

func (t *tx) Announce() { t.announced = true }

// commit reports false if another transaction came first.
func (t *tx) commit() (bool, error) {
	next := t.head
	if t.announced {
		next.Version = random.Uint64() | 1 // 0 is the version of no token
	}
	switch {
	case t.removed:
		committed, _, err := t.swap(head{}, t.dropOld())
		return committed, err
	case t.cleared:
		return t.replace(next)
	case len(t.writes) == 0 && !t.announced:
		return true, nil
	case len(t.writes) > groupSize*maxGroups:
		return false, fmt.Errorf("%w: etcd takes %d entries in one transaction, not %d", keystore.ErrFull, groupSize*maxGroups, len(t.writes))
	}
	var groups []etcd.Op
	for group := range slices.Chunk(t.ops(t.prefix()), groupSize) {
		groups = append(groups, etcd.OpTxn(nil, group, nil))
	}
	committed, revision, err := t.swap(next, groups)
	if committed {
		t.store.advance(t.reads, revision, t.writes)
	}
	return committed, err
}

func (t *tx) ops(prefix string) (ops []etcd.Op) {
	for key, value := range t.writes {
		if value == nil {
			ops = append(ops, etcd.OpDelete(prefix+key))
		} else {
			ops = append(ops, etcd.OpPut(prefix+key, string(value)))
		}
	}
	return ops
}

func (t *tx) dropOld() []etcd.Op {
	if t.head.Generation == "" {
		return nil
	}
	return []etcd.Op{etcd.OpDelete(t.prefix(), etcd.WithPrefix())}
}

// replace writes a new generation, in as many requests as it takes, and then points the head at it.
func (t *tx) replace(next head) (committed bool, err error) {
	next.Generation = rand.Text()
	prefix := t.store.data + next.Generation + "/"
	if err = t.stage(t.ops(prefix)); err == nil {
		if committed, _, err = t.swap(next, t.dropOld()); committed || err != nil {
			return committed, err // after an error the head may point at it after all
		}
	}
	_, cleanUp := t.store.do(etcd.OpDelete(prefix, etcd.WithPrefix()))
	return false, errors.Join(err, cleanUp)
}

func (t *tx) stage(ops []etcd.Op) error {
	for len(ops) > 0 {
		n, size := 1, len(ops[0].ValueBytes())
		for ; n < min(len(ops), 2*groupSize) && size+len(ops[n].ValueBytes()) < stagedBytes; n++ {
			size += len(ops[n].ValueBytes())
		}
		if _, err := t.store.do(etcd.OpTxn(nil, ops[:n], nil)); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

// A cache holds entries as they are while the head stays at one revision. It saves round trips, and
// can never be stale: every transaction reads the head first.
type cache struct {
	base    int64
	mu      sync.Mutex
	entries map[string][]byte
}

func (c *cache) get(key string) (value []byte, cached bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, cached = c.entries[key]
	return value, cached
}

func (c *cache) put(key string, value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) >= cachedEntries {
		clear(c.entries)
	}
	if delete(c.entries, key); len(value) <= cachedValue {
		c.entries[key] = slices.Clone(value)
	}
}

func (s *shared) cacheAt(base int64) *cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cache == nil || s.cache.base != base {
		s.cache = &cache{base: base, entries: map[string][]byte{}}
	}
	return s.cache
}

// advance carries a cache over one of this process's own commits.
func (s *shared) advance(old *cache, revision int64, writes map[string][]byte) {
	old.mu.Lock()
	next := &cache{base: revision, entries: maps.Clone(old.entries)}
	old.mu.Unlock()
	for key, value := range writes {
		next.put(key, value)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache = next
}
