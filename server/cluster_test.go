package server

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

var killRounds = flag.Int("kill-rounds", 1, "how often the cluster test kills each server and each etcd member")

// useEtcd gives the site's next servers a connection of their own.
func (s *site) useEtcd(lease Seconds, endpoints ...string) *site {
	s.t.Helper()
	stores, err := OpenStores("", Etcd{Endpoints: endpoints, Lease: lease})
	check(s.t, err)
	s.stores = stores
	s.t.Cleanup(func() { stores.Close() })
	return s
}

// A workload makes keys and signs through a cluster, and takes any error for a failure.
type workload struct {
	rounds [4]atomic.Int64
	stop   atomic.Bool
	done   sync.WaitGroup

	mu   sync.Mutex
	keys map[string]keyPair // the acknowledged ones, by label
}

func (w *workload) run(i int, u user) {
	for !w.stop.Load() {
		label := fmt.Sprint(i, "-", w.rounds[i].Load())
		key, err := u.tryGenerate(readWrite, label)
		if err == nil {
			w.mu.Lock()
			w.keys[label] = key
			w.mu.Unlock()
			err = errors.Join(u.sign(key), u.signBatch(key, 22))
		}
		if err != nil {
			u.t.Errorf("client %d, key %s: %v", i, label, err)
		}
		w.rounds[i].Add(1)
	}
}

func (w *workload) awaitProgress(t *testing.T) {
	t.Helper()
	for i := range w.rounds {
		goal := w.rounds[i].Load() + 2
		await(t, "signing to go on", func() bool { return w.rounds[i].Load() >= goal })
	}
}

func TestAClusterSurvivesTheLossOfAnyServerOrMember(t *testing.T) {
	cluster, addresses, site := etcdtest.Start(t, 3), etcdtest.FreeAddresses(t, 3), newSite(t)
	setUp := site.useEtcd(0, cluster.Endpoints()...).serve(Config{})
	site.login("alice", setUp.address)
	setUp.stop()
	spawn := func(address string) process {
		return site.spawn(address, "--etcd", strings.Join(cluster.Endpoints(), ","))
	}
	servers := wire.Map(addresses, spawn)

	w := &workload{keys: map[string]keyPair{}}
	defer w.done.Wait()
	defer w.stop.Store(true)
	for i := range w.rounds {
		u := site.login("alice", addresses...)
		w.done.Go(func() { w.run(i, u) })
	}
	for range *killRounds {
		for i, address := range addresses {
			servers[i].kill()
			w.awaitProgress(t)
			servers[i] = spawn(address)
		}
		// The leader comes first, and so is among the victims whatever the elections bring.
		leader := max(0, slices.IndexFunc(cluster, (*etcdtest.Member).Leads))
		for _, member := range append(cluster[leader:], cluster[:leader]...) {
			member.Kill()
			w.awaitProgress(t)
			member.Start()
			member.AwaitHealth()
		}
	}
	w.stop.Store(true)
	w.done.Wait()

	for i, address := range addresses {
		u := site.login("alice", address)
		if found := u.find(); len(found) != 2*len(w.keys) {
			t.Errorf("%s has %d objects for %d acknowledged pairs", address, len(found), len(w.keys))
		}
		for _, key := range w.keys {
			if int(key.private)%len(addresses) == i {
				check(t, u.sign(key))
			}
		}
	}
	t.Logf("%d key pairs through %d kills", len(w.keys), 6**killRounds)
}

func TestServersOnEtcd(t *testing.T) {
	member := etcdtest.Start(t, 1)[0]
	for name, test := range map[string]func(*testing.T, *site, string){
		"a destroyed key stops working on all": destroyedEverywhere,
		"a server that is cut off stops":       cutOffStops,
		"a retried generation makes one key":   retriedGeneration,
		"a token moves there and back, sealed": movesSealed,
		"extractions share their audit writes": extractionsShareWrites,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSite(t), member.Address) })
	}
}

func destroyedEverywhere(t *testing.T, site *site, member string) {
	var users []user
	for range 3 {
		users = append(users, site.login("destroyer", site.useEtcd(0, "http://"+member).serve(Config{}).address))
	}
	key := users[0].generate("key")
	for _, u := range users {
		check(t, errors.Join(u.sign(key), u.signBatch(key, 2)))
	}
	check(t, users[1].Destroy(readWrite, key.private))
	destroyed := time.Now()
	for _, u := range users {
		for asked := time.Now(); u.sign(key) == nil; asked = time.Now() {
			if asked.Sub(destroyed) > etcdstore.DefaultLease {
				t.Fatal("the key outlived the lease")
			}
		}
		wantError(t, u.signBatch(key, 2), ck.KeyHandleInvalid, "")
	}
	t.Logf("gone from all three after %v", time.Since(destroyed))
}

func cutOffStops(t *testing.T, site *site, member string) {
	const lease = 1500 * time.Millisecond
	relay := etcdtest.NewRelay(t, member)
	lonely := site.useEtcd(Seconds(lease.Seconds()), "http://"+relay.Address).serve(Config{Metrics: "127.0.0.1:0"})
	spare := etcdtest.FreeAddresses(t, 1)[0]
	roaming := site.login("roamer", lonely.address, spare)
	key, doomed := roaming.generate("key"), roaming.generate("doomed")
	site.useEtcd(0, "http://"+member).serve(Config{Listen: []string{spare}})
	stuck := site.stub("roamer", lonely.address)
	stuck.must(t, loginRequest())
	sign := batchRequestFor(signCall(t, 1, doomed.private))
	stuck.must(t, sign)

	relay.Cut.Store(true)
	cut := time.Now()
	check(t, site.login("roamer", spare).Destroy(readWrite, doomed.private))
	var err error
	for ; err == nil; time.Sleep(10 * time.Millisecond) {
		asked := time.Now()
		if _, err = stuck.ask(sign); err == nil && asked.Sub(cut) > lease {
			t.Fatalf("the server still signs %v after the cut", asked.Sub(cut))
		}
	}
	if _, page := lonely.page(t, "/healthz"); !strings.Contains(err.Error(), "cut off from etcd") || !strings.Contains(page, "cut off") {
		t.Fatalf("the client heard %v, and the health page says %q", err, page)
	}
	check(t, roaming.sign(key))

	relay.Cut.Store(false)
	await(t, "the server to come back", func() bool { return lonely.Health() == nil })
	back := site.login("roamer", lonely.address)
	check(t, back.sign(key))
	wantError(t, back.sign(doomed), ck.KeyHandleInvalid, "")
}

func retriedGeneration(t *testing.T, site *site, member string) {
	first, second := site.useEtcd(0, "http://"+member).serve(Config{}), site.useEtcd(0, "http://"+member).serve(Config{})
	relay, spare := etcdtest.NewRelay(t, first.address), site.login("retrier", second.address)
	u := site.login("retrier", relay.Address)

	// The server makes the pair, but the connection breaks before the answer gets through.
	sever := func(sent []byte) bool { return len(sent) > 100 && relay.Sever.Swap(nil) != nil }
	relay.Sever.Store(&sever)
	key := u.generate("once")
	check(t, u.sign(key))
	if found := spare.find(); len(found) != 2 || relay.Sever.Load() != nil {
		t.Fatalf("a generation whose answer was lost made the objects %v", found)
	}

	session := token.Session{ReadWrite: true, Request: [16]byte(randomBytes(16))}
	var pairs [2]keyPair
	inParallel(t, 2, func(i int) (err error) {
		pairs[i], err = []user{u, spare}[i].tryGenerate(session, "racing")
		return err
	})
	if found := spare.find(ck.Label.Text("racing")); len(found) != 2 || !pairs[0].point.Equal(pairs[1].point) {
		t.Fatalf("one request to two servers made the objects %v", found)
	}
}

func movesSealed(t *testing.T, site *site, member string) {
	onFiles := site.serve(Config{})
	u, secret := site.login("mover", onFiles.address), randomBytes(16)
	key := u.generate("key")
	u.made(u.Create(readWrite, sm4Key(secret, ck.Token.Bool(true))))
	onFiles.stop()

	files, cluster := Home(site.dir).Backend("mover"), site.useEtcd(0, "http://"+member).stores.Backend("mover")
	move := func(to, want string, flags ...string) {
		t.Helper()
		said, _ := site.command(append([]string{"move", "mover", "--to", to, "--tenant", "mover", "--etcd", "http://" + member}, flags...)...).CombinedOutput()
		if !strings.Contains(string(said), want) {
			t.Fatalf("the move to %s said %q", to, said)
		}
	}
	move("files", "there is no token")
	move("etcd", `token "mover" is now in etcd, slot 0`)
	if left, err := files.List(); err != nil || len(left) != 0 {
		t.Fatalf("the move left %v: %v", left, err)
	}
	onEtcd := site.serve(Config{})
	check(t, site.login("mover", onEtcd.address).sign(key))
	onEtcd.stop()
	store, err := cluster.Open(0)
	check(t, err)
	check(t, store.View(func(r keystore.Reader) error {
		return r.Scan(nil, func(key, value []byte) error {
			if bytes.Contains(value, secret) || bytes.Contains(value, userPIN) {
				return fmt.Errorf("etcd holds a secret under %q", key)
			}
			return nil
		})
	}))
	move("files", "now in files, slot 0", "--keep")
	move("files", "is in files already", "--keep")
	move("files", "now in files, slot 0") // as after an interrupted move
	move("etcd", "now in etcd, slot 0", "--keep")
	site.stores = nil
	check(t, site.login("mover", site.serve(Config{}).address).sign(key))
	move("files", "is in files already")
}
