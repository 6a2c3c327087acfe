package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/token"
)

// gatedStores count their writes, which wait while the gate is locked and fail while they are full.
type gatedStores struct {
	Stores
	gate   sync.RWMutex
	writes atomic.Int64
	full   atomic.Bool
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
	if g.stores.writes.Add(1); g.stores.full.Load() {
		return syscall.ENOSPC
	}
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
	transport := u.made(u.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, ck.Template{ck.Wrap.Bool(true)}))
	extract := func(i int) error {
		name := []string{"sm9-extract-sign", "sm9-deliver-sign", "sm9-extract-sign", "sm9-deliver-device-sign"}[i%4]
		call := stock{}.add(u, name, &goods{keys: []ck.Handle{master}, in: []batch.Column{batch.Shared(sm9Identity)}}).call(0, 1)
		call.Wrapping = transport * ck.Handle(i%2)
		return u.RunBatch(call)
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

	if logged := extractionsLogged(t, server, 1); logged != extractions {
		t.Fatalf("%d of %d extractions were logged", logged, extractions)
	}
}

func extractionsLogged(t *testing.T, server *running, keysInEach int) (logged int) {
	check(t, server.inside(t, "centre", ck.UserNormal, userPIN).Audit(func(event keystore.Event) error {
		if strings.Contains(event.Detail, " keys by sm9-") {
			if logged++; !strings.HasPrefix(event.Detail, fmt.Sprint(keysInEach, " keys")) {
				return fmt.Errorf("an extraction of %d keys was logged as %q", keysInEach, event.Detail)
			}
		}
		return nil
	}))
	return logged
}

func TestKeysLeaveOnlyWithAnEntryAndEntriesComeOnlyWithKeys(t *testing.T) {
	site := newSite(t)
	stores := &gatedStores{Stores: Home(site.dir)}
	site.stores = stores
	server := site.serve(Config{})
	u := site.login("centre", server.address)
	_, master, _ := u.sm9Keys(ck.SM9EncMasterKeyPairGen)
	local := server.inside(t, "centre", ck.UserNormal, userPIN)
	newCall := func(name string, param []byte) *token.Batch {
		return stock{}.add(u, name, &goods{keys: []ck.Handle{master}, param: param, in: []batch.Column{batch.Shared(sm9Identity)}}).call(0, 3)
	}

	for served, door := range []token.Token{u.Token, local} {
		stray := newCall("sm9-extract-enc", nil)
		stray.KeyIndex = []uint32{0, 0, 1}
		wantError(t, door.RunBatch(stray), ck.ArgumentsBad, "outside the list")
		wantError(t, door.RunBatch(newCall("sm9-extract-sign", nil)), ck.KeyTypeInconsistent, "")
		wantError(t, door.RunBatch(newCall("sm9-encapsulate", []byte{16, 0, 0, 0})), ck.KeyTypeInconsistent, "")

		call := newCall("sm9-extract-enc", nil)
		stores.full.Store(true)
		if err := door.RunBatch(call); err == nil || slices.Max(call.Out[0].Data) != 0 {
			t.Fatalf("with no room for its entry, an extraction gave %x and %v", call.Out[0].Data, err)
		}
		stores.full.Store(false)
		check(t, door.RunBatch(call))
		if logged := extractionsLogged(t, server, 3); logged != served+1 {
			t.Fatalf("%d extractions were served, and %d logged", served+1, logged)
		}
	}

	pinned, err := local.PinBatch(newCall("sm9-extract-enc", nil))
	check(t, err)
	check(t, errors.Join(local.Logout(), pinned.Record()))
	if pinned.Unpin(nil); extractionsLogged(t, server, 3) != 3 {
		t.Fatal("a logout lost the entry of a call that was under way")
	}
}
