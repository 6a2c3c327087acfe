package server

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/keystore"
)

// gatedStores count their writes, which wait while the gate is locked.
type gatedStores struct {
	Stores
	gate   sync.RWMutex
	writes atomic.Int64
}

type gatedBackend struct {
	keystore.Backend
	stores *gatedStores
}

type gatedStore struct {
	keystore.Store
	stores *gatedStores
}

func (g *gatedStores) Backend(tenant string) keystore.Backend {
	return gatedBackend{g.Stores.Backend(tenant), g}
}

func (g gatedBackend) Open(slot uint64) (keystore.Store, error) {
	store, err := g.Backend.Open(slot)
	return gatedStore{store, g.stores}, err
}

func (g gatedStore) Update(write func(keystore.Tx) error) error {
	g.stores.gate.RLock()
	defer g.stores.gate.RUnlock()
	g.stores.writes.Add(1)
	return g.Store.Update(write)
}

// extractionsShareWrites sends more at once than etcd takes in a transaction.
func extractionsShareWrites(t *testing.T, site *site, member string) {
	const extractions = 4200
	stores := &gatedStores{Stores: site.useEtcd(0, "http://"+member).stores}
	site.stores = stores
	server := site.serve(Config{})
	u, centre := site.login("centre", server.address), server.tenant("centre")
	key := u.generate("key")
	_, master, _ := u.sm9Keys(ck.SM9SignMasterKeyPairGen)
	transport, err := u.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, ck.Template{ck.Wrap.Bool(true)})
	check(t, err)
	extract := func(i int) error {
		name := []string{"sm9-extract-sign", "sm9-deliver-sign"}[i%2]
		call := stock{}.add(u, name, &goods{keys: []ck.Handle{master}, in: []batch.Column{batch.Shared(sm9Identity)}}).call(0, 1)
		call.Wrapping = transport * ck.Handle(i%2)
		return u.Bulk(call)
	}

	var answered atomic.Int64
	before := stores.writes.Load()
	stores.gate.Lock()
	inParallel(t, extractions+1, func(i int) error {
		if i < extractions {
			defer answered.Add(1)
			return extract(i)
		}
		defer stores.gate.Unlock()
		await(t, "all requests to be taken in", func() bool { return centre.queue.used.Load() >= extractions })
		if err := u.signBatch(key, 22); err != nil || answered.Load() == 0 {
			return err
		}
		return errors.New("a key left before the audit trail had it")
	})
	if writes := stores.writes.Load() - before; writes > extractions/10 {
		t.Errorf("%d extractions took %d writes", extractions, writes)
	}

	auditor, err := centre.tokens.OpenView(0, "auditor")
	check(t, err)
	logged := 0
	check(t, errors.Join(auditor.Login(ck.UserNormal, userPIN), auditor.Audit(func(event keystore.Event) error {
		logged += strings.Count(event.Detail, "1 keys by sm9-")
		return nil
	})))
	if logged != extractions {
		t.Fatalf("%d of %d extractions were logged", logged, extractions)
	}
}
