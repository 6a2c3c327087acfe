package server

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

var days = flag.Int("days", 365, "how many days BenchmarkYear plays")

const (
	busyKeys     = 500
	pairsAYear   = 1_000_000
	minutesADay  = 24 * 60
	minutesAYear = 365 * minutesADay
)

// A year is a server on etcd, with a clock that the test moves.
type year struct {
	*site
	server *running
	member *etcdtest.Member
	owner  user
	keys   []keyPair
	minute atomic.Int64
}

func newYear(t testing.TB, keys int, etcdFlags ...string) *year {
	cluster, start := etcdtest.Start(t, 1, etcdFlags...), time.Now()
	y := &year{site: newSite(t).useEtcd(20, cluster.Endpoints()...), member: cluster[0]}
	y.server = y.serve(Config{Metrics: "127.0.0.1:0", Timeout: 60, Tokens: token.Options{
		Clock: func() time.Time { return start.Add(time.Duration(y.minute.Load()) * time.Minute) },
	}})
	y.owner = y.login("alice", y.server.address)
	for i := range keys {
		y.keys = append(y.keys, y.owner.generate(fmt.Sprint("busy ", i)))
	}
	return y
}

// playDay has every key sign in every minute, while someone logs in and pairs come and go.
func (y *year) playDay() {
	call := signCall(y.t, len(y.keys))
	for i, key := range y.keys {
		call.Keys, call.KeyIndex = append(call.Keys, key.private), append(call.KeyIndex, uint32(i))
	}
	for range 24 {
		// The visitor speaks the bare protocol, since our client collects the garbage of its process at a logout.
		channel, err := grpc.NewClient("passthrough:///"+y.server.address, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(y.clientTLS("alice"))))
		check(y.t, err)
		visitor := openStub(context.Background(), y.t, channel)
		visitor.must(y.t, hello(nil))
		for range 60 {
			minute := y.minute.Add(1)
			check(y.t, y.owner.RunBatch(call))
			visitor.must(y.t, loginRequest())
			visitor.must(y.t, &wire.Request{Call: &wire.Request_Logout{Logout: &wire.Nothing{}}})
			for pair := (minute - 1) * pairsAYear / minutesAYear; pair < minute*pairsAYear/minutesAYear; pair++ {
				template := ck.Template{ck.Token.Bool(true), ck.Label.Text(fmt.Sprint("passing ", pair))}
				public, private, err := y.owner.GenerateKeyPair(readWrite, ck.Call{Mechanism: ck.SM2KeyPairGen}, template, template)
				check(y.t, errors.Join(err, y.owner.Destroy(readWrite, private), y.owner.Destroy(readWrite, public)))
			}
			token.Flush() // what the server does once a minute
		}
		check(y.t, channel.Close())
	}
}

func (y *year) etcdMiB() float64 {
	return y.member.Metric("etcd_mvcc_db_total_size_in_bytes") / (1 << 20)
}

func liveHeapMiB() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc+memory.StackInuse-ballast) / (1 << 20)
}

// audit verifies the trail, and returns its length and the signatures of the first key.
func (y *year) audit() (entries, signatures uint64) {
	check(y.t, y.server.inside(y.t, "alice", ck.UserSO, soPIN).Audit(func(e keystore.Event) error {
		if entries = max(entries, e.Number); e.Object == uint64(token.Number(y.keys[0].private)) {
			signatures += e.Signatures
		}
		return nil
	}))
	return entries, signatures
}

// fill stores objects until the store is full.
func (y *year) fill(size int) {
	var err error
	for err == nil {
		_, err = y.owner.Create(readWrite, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData), ck.Token.Bool(true), ck.Value.Bytes(bytes.Repeat([]byte{1}, size))})
	}
	wantError(y.t, err, ck.DeviceMemory, "etcd")
}

// BenchmarkYear plays a year against the etcd on PATH, with its default quota, and then fills it.
func BenchmarkYear(b *testing.B) {
	const halfTheQuotaMiB = 1024
	y := newYear(b, busyKeys)
	check(b, failure(y.server.reload(func(c *Config) { c.Quota.StorageMiB = 4096 })))
	var early float64
	for day := 1; day <= *days; day++ {
		y.playDay()
		heap := liveHeapMiB()
		if day == min(7, *days) {
			early = heap
		}
		if day%7 == 1 || day == *days {
			fmt.Printf("day %d, after %v: etcd has %.1f MiB, and the live heap %.1f MiB\n", day, b.Elapsed().Round(time.Second), y.etcdMiB(), heap)
		}
	}
	size, late := y.etcdMiB(), liveHeapMiB()
	entries, signatures := y.audit()
	b.ReportMetric(size, "etcd-MiB")
	b.ReportMetric(late, "heap-MiB")
	b.ReportMetric(float64(entries), "entries")
	if size > halfTheQuotaMiB || late > 1.5*early || signatures != uint64(y.minute.Load()) {
		b.Errorf("etcd has %.0f MiB, the heap grew from %.1f to %.1f MiB, and a key has %d signatures", size, early, late, signatures)
	}
	y.fill(4 << 20)
	check(b, errors.Join(y.owner.sign(y.keys[0]), y.owner.Destroy(readWrite, y.keys[0].private)))
	wantError(b, y.owner.sign(y.keys[0]), ck.KeyHandleInvalid, "no object")
}
