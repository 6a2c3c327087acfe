package token

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// maxCached bounds the bytes of token objects that a slot keeps in memory.
const maxCached = 256 << 20

// weight estimates the memory that an object takes in the cache.
func (o *object) weight() int { return 256 + len(o.record.Attributes) + len(o.record.Secret) }

// A slot is what the views of one token share: its vault and a cache of its objects.
type slot struct {
	local *Local
	id    uint64
	vault atomic.Pointer[keystore.Vault] // nil until the token is first read
	state atomic.Pointer[slotState]
	// incarnation is the one last seen. Its pointer never comes back.
	incarnation atomic.Pointer[incarnation]
	cache       sync.Map // a record's ID to *object; written under mu
	backlog     backlog
	journal     journal
	keyring     keyring
	memo        keystore.LoginMemo
	lingering   lingering
	hadLogin    atomic.Bool

	mu     sync.Mutex
	cached int
	closed bool
	views  map[*View]struct{}
	// lastRead is the record that load read last, and walked counts the short steps that led there.
	lastRead, walked uint64
}

// An incarnation is the life of a token from when it is initialised, restored or given a new token
// key until that happens again. Logins, session objects and counts of uses belong to one.
type incarnation struct {
	name   string
	logins int // guarded by the slot
}

func (s *slot) isCurrent(i *incarnation) bool { return s.incarnation.Load() == i }

// A slotState says which state of the store the cache agrees with.
type slotState struct {
	version, changes uint64
	format           int
	provisional      bool     // a stopped writer may yet change the store under this version
	marks            sync.Map // what has been read of the marks in this state
}

func (s *slot) open() (*keystore.Vault, error) {
	if vault := s.vault.Load(); vault != nil {
		return vault, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.vault.Load() == nil {
		store, err := s.local.backend.Open(s.id)
		if err != nil {
			return nil, coded(err)
		}
		s.vault.Store(keystore.NewVault(store, s.local.options.Cost))
	}
	return s.vault.Load(), nil
}

// refresh brings the cache up to date. Unless something has changed, it only reads a counter.
func (s *slot) refresh() error {
	vault, err := s.open()
	if err != nil {
		return err
	}
	if version, err := vault.Version(); err == nil {
		if state := s.state.Load(); state != nil && state.version == version && !state.provisional {
			return nil
		}
	}
	return s.resync()
}

// resync drops what has changed in the store from the cache, or everything if it cannot tell.
func (s *slot) resync() error {
	vault, err := s.open()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.state.Load()
	if old == nil {
		old = &slotState{}
	}
	var (
		next     = new(slotState)
		name     string
		changed  []uint64
		complete bool
	)
	if next.version, err = vault.Version(); err == nil {
		err = vault.Read(nil, func(t *keystore.Txn) (err error) {
			name, next.format, next.provisional = t.Incarnation, t.Format, t.Provisional
			next.changes, changed, complete, err = t.ChangesSince(old.changes)
			return err
		})
	}
	if err != nil {
		s.state.Store(nil)
		s.dropAll()
		return coded(err)
	}
	if last := s.incarnation.Load(); last == nil || last.name != name {
		s.incarnation.Store(&incarnation{name: name})
		complete = false
	}
	if !complete || keystore.Replaced(old.version, next.version) {
		s.dropAll()
	}
	for _, id := range changed {
		s.drop(id)
	}
	s.state.Store(next)
	return nil
}

// load returns a token object, or nil. It reads the store under the lock that resync takes, so no
// change can slip between the reading and the caching.
func (s *slot) load(key *keystore.Key, handle ck.Handle) (*object, error) {
	vault, err := s.open()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var o *object
	err = vault.Read(key, func(t *keystore.Txn) (err error) {
		if o, err = s.loadIn(t, handle); err == nil {
			s.readAhead(t, recordID(handle))
		}
		return err
	})
	return o, coded(err)
}

// readAhead spares a client that lists the token a transaction for each object. The slot is locked.
func (s *slot) readAhead(t *keystore.Txn, id uint64) {
	const widestStep, shortestWalk, ahead = 8, 4, 64
	if id-s.lastRead > widestStep {
		s.walked = 0
	}
	s.lastRead = id
	var next []uint64
	for s.walked++; s.walked >= shortestWalk && s.lastRead < id+ahead; s.lastRead++ {
		next = append(next, s.lastRead+1)
	}
	_ = t.Prefetching(next, func(i int) error { // Whoever asks for a damaged one gets its error.
		_, _ = s.loadIn(t, tokenHandle(keystore.Ref{ID: next[i]}))
		return nil
	})
}

// loadIn is load within a transaction. The slot is locked.
func (s *slot) loadIn(t *keystore.Txn, handle ck.Handle) (*object, error) {
	if o := s.cachedObject(handle); o != nil {
		return o, nil
	}
	o, err := readObject(t, handle)
	if o == nil {
		return nil, err
	}
	// Until resync has seen it, another incarnation has nothing for those who came for the last.
	if o.incarnation = s.incarnation.Load(); o.incarnation.name != t.Incarnation {
		return nil, nil
	}
	if s.drop(o.record.ID); s.cached >= maxCached {
		s.dropAll()
	}
	s.cache.Store(o.record.ID, o)
	s.cached += o.weight()
	return o, nil
}

// preload caches many token objects in one transaction.
func (s *slot) preload(key *keystore.Key, handles []ck.Handle) error {
	var absent []ck.Handle
	var ids []uint64
	for _, handle := range handles {
		if OnToken(handle) && s.cachedObject(handle) == nil {
			absent, ids = append(absent, handle), append(ids, recordID(handle))
		}
	}
	if absent == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return coded(s.vault.Load().Read(key, func(t *keystore.Txn) error {
		return t.Prefetching(ids, func(i int) error {
			_, err := s.loadIn(t, absent[i])
			return err
		})
	}))
}

// marked reports whether the keystore has a mark. Call refresh first.
func (s *slot) marked(mark []byte) (marked bool, err error) {
	vault, state := s.vault.Load(), cmp.Or(s.state.Load(), new(slotState))
	if known, ok := state.marks.Load(string(mark)); ok {
		return known.(bool), nil
	}
	err = vault.Read(nil, func(t *keystore.Txn) (err error) {
		marked, err = t.Marked(mark)
		return err
	})
	// From a cluster, the news of a mark may come later than the key that it is to guard.
	if err == nil && (marked || vault.InFile()) {
		state.marks.Store(string(mark), marked)
	}
	return marked, coded(err)
}

func (s *slot) cachedObject(handle ck.Handle) *object {
	value, _ := s.cache.Load(recordID(handle))
	if o, _ := value.(*object); o.answersTo(handle) {
		return o
	}
	return nil
}

func (s *slot) drop(id uint64) {
	if o, ok := s.cache.LoadAndDelete(id); ok {
		o.(*object).drop()
		s.cached -= o.(*object).weight()
	}
}

func (s *slot) dropAll() {
	for id := range s.cache.Range {
		s.drop(id.(uint64))
	}
}

// countLogins notes a login that began or ended, and returns how many its incarnation has. The first
// empties the cache of what was read without a key to authenticate it, and the last of every key.
func (s *slot) countLogins(i *incarnation, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i.logins += change; i.logins == max(0, change) && s.isCurrent(i) {
		s.dropAll()
	}
	return i.logins
}

func (s *slot) close() error {
	s.mu.Lock()
	s.closed = true
	views := slices.Collect(maps.Keys(s.views))
	s.mu.Unlock()
	for _, view := range views {
		view.Close()
	}
	s.lingering.replace(nil)
	s.catchUp(nil)
	s.keyring.close()
	s.memo.Forget()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropAll()
	if vault := s.vault.Load(); vault != nil {
		return coded(vault.Close())
	}
	return nil
}
