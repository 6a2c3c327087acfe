package server

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
)

var kills = flag.Int("kills", 6, "how often to kill each rewriting of a token")

const (
	release1 = "../token/testdata/format1"
	// padding makes the upgrade last, and outgrow one transaction of etcd.
	padding = 4200
)

// A sample is the token that release 0.1.0 wrote.
type sample struct {
	Objects    map[ck.Handle][]byte
	Ciphertext []byte
}

func readJSON(t *testing.T, name string, value any) {
	text, err := os.ReadFile(filepath.Join(release1, name))
	check(t, errors.Join(err, json.Unmarshal(text, value)))
}

// checkWhole finds every object as it was, and uses the key that was made without a login.
func (want sample) checkWhole(u user, more int) {
	u.t.Helper()
	check(u.t, u.Login(ck.UserNormal, []byte("123456")))
	if found := u.find(); len(found) != len(want.Objects)+more {
		u.t.Fatalf("the token has %d objects", len(found))
	}
	for handle, flat := range want.Objects {
		if string(u.attributes(handle).Flatten()) != string(flat) {
			u.t.Errorf("object %d has changed", handle)
		}
	}
	op, plain := u.NewOperation(), make([]byte, 32)
	check(u.t, op.Begin(mechanisms.Decrypt, ck.Call{Mechanism: ck.SM4ECB}, u.find(ck.Label.Text("sm4"))[0]))
	if _, err := op.Final(plain, want.Ciphertext); err != nil || plain[0] != 7 || plain[31] != 7 {
		u.t.Errorf("the key that was made without a login gives %x, %v", plain, err)
	}
}

func TestAClusterOfRelease010OpensWhole(t *testing.T) {
	var want sample
	var entries []struct{ Key, Value []byte }
	readJSON(t, "contents.json", &want)
	readJSON(t, "etcd.json", &entries)
	site, endpoints := newSite(t), etcdtest.Start(t, 1).Endpoints()
	client, err := etcd.New(etcd.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	check(t, err)
	defer client.Close()
	for _, entry := range entries {
		check(t, failure(client.Put(t.Context(), string(entry.Key), string(entry.Value))))
	}
	for range 2 {
		u := site.visit(DefaultTenant, site.useEtcd(0, endpoints...).serve(Config{}).address)
		want.checkWhole(u, 0)
	}
}

// padded returns the sample's store, with more public records in its format.
func padded(t *testing.T) keystore.Store {
	folder := keystore.Folder(t.TempDir())
	content, err := os.ReadFile(filepath.Join(release1, "0.db"))
	check(t, errors.Join(err, os.WriteFile(folder.Path(0), content, 0o600)))
	store, err := folder.Open(0)
	check(t, err)
	t.Cleanup(func() { store.Close() })
	check(t, store.Update(func(tx keystore.Tx) error {
		record, err := tx.Get([]byte("r/\x00\x00\x00\x00\x00\x00\x00\x01"))
		for id := range uint64(padding) {
			err = errors.Join(err, tx.Put(binary.BigEndian.AppendUint64([]byte("r/"), 1000+id), record))
		}
		return err
	}))
	return store
}

func TestUpgradeAndRekeySurviveAKillAtAnyMoment(t *testing.T) {
	var want sample
	readJSON(t, "contents.json", &want)
	source := padded(t)
	for place, endpoints := range map[string][]string{"files": nil, "etcd": etcdtest.Start(t, 1).Endpoints()} {
		t.Run(place, func(t *testing.T) {
			site, random := newSite(t), rand.New(rand.NewPCG(13, 4))
			stores, err := OpenStores(site.dir, Etcd{Endpoints: endpoints})
			check(t, err)
			defer stores.Close()
			backend, whole := stores.Backend(DefaultTenant), time.Hour
			for round := range 1 + *kills {
				check(t, backend.Create(0, func(tx keystore.Tx) error { return keystore.Export(source, tx.Put) }))
				command := site.command("token", "rekey") // whose login upgrades the token first
				if endpoints != nil {
					command.Args = append(command.Args, "--etcd", endpoints[0])
				}
				command.Env = append(command.Env, "WARPHSM_PIN=123456", "WARPHSM_SO_PIN=12345678")
				start, share := time.Now(), (float64(round-1)+random.Float64())/float64(*kills)
				check(t, command.Start())
				if round == 0 {
					check(t, command.Wait())
					whole = time.Since(start)
				} else {
					time.Sleep(time.Duration(share * float64(whole)))
					_, _ = command.Process.Kill(), command.Wait() // it may have finished
				}
				local, view := viewOf(t, backend)
				want.checkWhole(user{view, t}, padding)
				actions := map[string]int{}
				check(t, view.Audit(func(event keystore.Event) error {
					actions[event.Action]++
					return nil
				}))
				if actions["upgrade"] != 1 || round == 0 && actions["rekey"] != 1 {
					t.Errorf("the trail has %v", actions)
				}
				check(t, errors.Join(local.Check(0), local.Close(), backend.Remove(0, nil)))
			}
		})
	}
}
