package server

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
	"github.com/warphsm/warphsm/token"
)

// entriesAKey counts its record, and those in the index for its class, label and ID.
const entriesAKey = 4

// A collection is a token of AES keys in a file.
type collection struct {
	folder keystore.Folder
	view   *token.View
	keys   int
}

func newCollection(t testing.TB) *collection {
	c := &collection{folder: keystore.Folder(t.TempDir())}
	_, c.view = viewOf(t, c.folder)
	check(t, errors.Join(c.view.Init(soPIN, "many"), c.view.Login(ck.UserSO, soPIN), c.view.InitPIN(userPIN), c.view.Logout(),
		c.view.Login(ck.UserNormal, userPIN)))
	return c
}

func viewOf(t testing.TB, backend keystore.Backend) (*token.Local, *token.View) {
	local := token.NewLocal(backend, cheapPINs)
	t.Cleanup(func() { local.Close() })
	view, err := local.OpenView(0, "")
	check(t, err)
	return local, view
}

func (c *collection) growTo(t testing.TB, keys int) {
	for ; c.keys < keys; c.keys++ {
		name := fmt.Sprint("key ", c.keys)
		check(t, failure(c.view.GenerateKey(readWrite, ck.Call{Mechanism: ck.AESKeyGen},
			ck.Template{ck.Token.Bool(true), ck.Ulong(ck.ValueLen, 16), ck.Label.Text(name), ck.ID.Text(name)})))
		if c.keys%1000 == 999 {
			token.Flush()
		}
	}
}

// search looks for all keys as SunPKCS11 does, and by a template that no index serves.
func (c *collection) search(view *token.View) error {
	for _, template := range []ck.Template{{ck.Token.Bool(true), ck.Ulong(ck.ClassAttr, ck.ClassSecretKey)}, {ck.Ulong(ck.KeyTypeAttr, ck.KeyAES)}} {
		if found, err := view.Find(template); err != nil || len(found) != c.keys {
			return errors.Join(err, fmt.Errorf("found %d of %d keys", len(found), c.keys))
		}
	}
	return nil
}

func TestASearchOfEtcdGoesInPages(t *testing.T) {
	t.Parallel()
	cluster, c := etcdtest.Start(t, 1), newCollection(t)
	c.growTo(t, 600)
	backend := newSite(t).useEtcd(60, cluster.Endpoints()...).stores.Backend("alice")
	check(t, failure(keystore.Move(c.folder, 0, backend, true)))
	_, view := viewOf(t, backend)
	check(t, view.Login(ck.UserNormal, userPIN))
	before := cluster[0].Requests()
	check(t, c.search(view))
	for _, key := range (user{view, t}).find() {
		check(t, failure(view.Attributes(key, nil)))
	}
	if requests := cluster[0].Requests() - before; requests > c.keys/8 {
		t.Errorf("searching and listing %d keys took %d requests", c.keys, requests)
	}
}

var scaleSteps = []string{"move-in", "search", "backup", "move-out", "restore"}

// timeOnEtcd returns the time of each of the scaleSteps, on an etcd of its own. The restore goes to a new one.
func (c *collection) timeOnEtcd(b *testing.B) (times []time.Duration) {
	cluster, dir := etcdtest.Start(b, 1), b.TempDir()
	stores := newSite(b).useEtcd(0, cluster.Endpoints()...).stores
	timed := func(step func() error) {
		start := time.Now()
		check(b, step())
		times = append(times, time.Since(start))
	}
	check(b, failure(keystore.Move(c.folder, 0, keystore.Folder(dir), true)))
	timed(func() error { return failure(keystore.Move(keystore.Folder(dir), 0, stores.Backend("a"), false)) })
	local, view := viewOf(b, stores.Backend("a"))
	check(b, view.Login(ck.UserNormal, userPIN))
	timed(func() error { return c.search(view) })
	backup, err := os.Create(filepath.Join(dir, "backup"))
	check(b, err)
	defer backup.Close()
	timed(func() error { return local.Backup(0, backup, soPIN) })
	check(b, local.Close())
	timed(func() error { return failure(keystore.Move(stores.Backend("a"), 0, keystore.Folder(dir), false)) })
	check(b, stores.Close())
	cluster[0].Kill()
	empty := etcdtest.Start(b, 1)
	defer empty[0].Kill()
	stores = newSite(b).useEtcd(0, empty.Endpoints()...).stores
	defer stores.Close()
	local = token.NewLocal(stores.Backend("a"), cheapPINs)
	defer local.Close()
	timed(func() error { return failure(local.Restore(io.NewSectionReader(backup, 0, 1<<40), soPIN, "")) })
	return times
}

// BenchmarkEtcdScale times each step for ten times as many entries, and takes the best of three.
func BenchmarkEtcdScale(b *testing.B) {
	const worstRatio = 12
	c := newCollection(b)
	var last []time.Duration
	for _, entries := range []int{10_000, 100_000, 1_000_000} {
		c.growTo(b, entries/entriesAKey)
		best := c.timeOnEtcd(b)
		for range 2 {
			for i, took := range c.timeOnEtcd(b) {
				best[i] = min(best[i], took)
			}
		}
		for i, step := range scaleSteps {
			b.ReportMetric(best[i].Seconds(), fmt.Sprintf("s/%s-%d", step, entries))
			if last != nil && best[i] > worstRatio*last[i] {
				b.Errorf("%s takes %v for %d entries, and %v for a tenth of them", step, best[i], entries, last[i])
			}
		}
		fmt.Println(entries, "entries:", scaleSteps, best)
		last = best
	}
}
