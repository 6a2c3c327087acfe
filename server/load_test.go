package server

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	lib "github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
	"github.com/warphsm/warphsm/token"
)

var (
	sustain = flag.Duration("sustain", 2*time.Second, "how long BenchmarkService measures each load")
	warmUp  = flag.Duration("warm-up", 2*time.Second, "how long it gives the GPU worker before an operation's first load")
)

// A load is threads that each send a request as soon as their last one is answered.
type load struct {
	operation string
	// connections is a number of separate clients, or one of the two ways through the library.
	connections    int
	threads, items int
}

const (
	remoteLibrary = 0
	localLibrary  = -1
)

var loads = []load{
	{"sm2-sign", remoteLibrary, 1, 1},
	{"sm2-sign", remoteLibrary, 1, 22},
	{"sm2-sign", remoteLibrary, 1, stockItems},
	{"sm2-sign", 1, 1, 22},
	{"sm2-sign", 165, 1, 22},
	{"sm2-sign", 16, 64, 22},
	{"sm2-sign", 16, 4, 8192},
	{"sm9-sign", localLibrary, 1, stockItems},
	{"sm9-sign", remoteLibrary, 1, stockItems},
	{"sm9-verify", localLibrary, 1, stockItems / 4},
	{"sm9-verify", remoteLibrary, 1, stockItems / 4},
	{"sm9-extract-sign", localLibrary, 1, stockItems},
	{"sm9-extract-sign", remoteLibrary, 1, stockItems},
	{"sm9-encapsulate", localLibrary, 1, stockItems},
	{"sm9-encapsulate", remoteLibrary, 1, stockItems},
	{"sm9-decapsulate", localLibrary, 1, stockItems / 4},
	{"sm9-decapsulate", remoteLibrary, 1, stockItems / 4},
	// These come last, because the server is slow to give memory back.
	{"sm2-verify-public", 24_000, 1, 22},
	{"sm2-verify-public", 24_000, 1, 64},
}

func (l load) String() string {
	way := map[int]string{remoteLibrary: "library", localLibrary: "local"}[l.connections]
	if way == "" {
		way = fmt.Sprint("connections=", l.connections)
	}
	return fmt.Sprintf("%s/%s/threads=%d/items=%d", l.operation, way, l.threads, l.items)
}

// BenchmarkService measures the built server over loopback TLS, and the built library without it.
func BenchmarkService(b *testing.B) {
	site := newSite(b)
	setUp := site.serve(Config{})
	stock := newStock(site.login(DefaultTenant, setUp.address))
	setUp.stop()
	address := etcdtest.FreeAddresses(b, 1)[0]
	s := &testBed{site: site, stock: stock, address: address, pid: site.spawn(address).pid}
	for _, l := range loads {
		b.Run(l.String(), func(b *testing.B) {
			threads := s.threads(b, l)
			for b.Loop() {
				s.measure(b, l, threads)
			}
		})
	}
}

type testBed struct {
	*site
	stock   stock
	address string
	pid     int
	users   []user // they stay connected from one load to the next
}

// A sender runs a batch of one operation.
type sender func(*token.BulkCall) error

func (s *testBed) threads(b *testing.B, l load) (threads []sender) {
	if l.connections <= remoteLibrary {
		return s.libraryThreads(b, l)
	}
	arrive, known := s.login, len(s.users)
	if s.stock[l.operation].keys == nil {
		arrive = s.visit
	}
	s.users = append(s.users, make([]user, max(0, l.connections-known))...)
	batch.Parallel(len(s.users)-known, 16, func(from, to int) {
		for i := known + from; i < known+to; i++ {
			s.users[i] = arrive(DefaultTenant, s.address)
		}
	})
	for i := range l.connections * l.threads {
		threads = append(threads, s.users[i%l.connections].Bulk)
	}
	return threads
}

func (s *testBed) libraryThreads(b *testing.B, l load) (threads []sender) {
	b.Setenv("WARPHSM_HOME", s.dir)
	b.Setenv("WARPHSM_TLS", s.certificate(DefaultTenant))
	b.Setenv("WARPHSM_SERVER", map[int]string{remoteLibrary: s.address}[l.connections])
	library, err := lib.Open(harness.Built(b, "libwarphsm.so"))
	check(b, err)
	b.Cleanup(func() { library.Close() })
	for range l.threads {
		session, err := library.Login(DefaultTenant, string(userPIN))
		check(b, err)
		threads = append(threads, func(c *token.BulkCall) error {
			return session.Run(&lib.Batch{
				Operation: l.operation, Items: c.Items, Keys: c.Keys, KeyIndex: c.KeyIndex, Param: c.Param, In: c.In, Out: c.Out, Status: c.Status,
			})
		})
	}
	return threads
}

// measure counts the requests that end within the time to sustain, after a time to warm up.
func (s *testBed) measure(b *testing.B, l load, threads []sender) {
	goods := s.stock[l.operation]
	// The first load of an operation waits for a worker to start and to build its tables.
	if first := goods.call(0, stockItems/16); l.connections == localLibrary || !goods.warm {
		for began := time.Now(); time.Since(began) < *warmUp; {
			check(b, threads[0](first))
		}
		goods.warm = l.connections != localLibrary
	}
	start := time.Now().Add(*sustain / 8)
	end, latencies := start.Add(*sustain), make([][]time.Duration, len(threads))
	usage := s.watch(b, start, end)
	inParallel(b, len(threads), func(i int) error {
		call := goods.call(i, l.items)
		for asked := time.Now(); asked.Before(end); {
			goods.refill(call, rand.IntN(stockItems-l.items+1))
			if err := threads[i](call); err != nil {
				return err
			}
			answered := time.Now()
			if answered.After(start) && answered.Before(end) {
				latencies[i] = append(latencies[i], answered.Sub(asked))
			}
			asked = answered
		}
		if slices.Max(call.Status) != batch.OK || i < 32 && goods.holds != nil && !goods.holds(call, rand.IntN(l.items)) {
			return errors.New("a result is wrong")
		}
		return nil
	})
	all := slices.Concat(latencies...)
	if len(all) == 0 {
		b.Fatalf("no request ended within %v", *sustain)
	}
	slices.Sort(all)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(all)*l.items)/sustain.Seconds(), "items/s")
	b.ReportMetric(all[len(all)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1e3, "p99-ms")
	<-usage
}

// watch reports what the two processes use from start to end.
func (s *testBed) watch(b *testing.B, start, end time.Time) <-chan struct{} {
	read := func(at time.Time) (stats [2]procfs.ProcStat) {
		time.Sleep(time.Until(at))
		for i, pid := range []int{s.pid, os.Getpid()} {
			process, err := procfs.NewProc(pid)
			if err == nil {
				stats[i], err = process.Stat()
			}
			if err != nil {
				b.Error(err)
			}
		}
		return stats
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		before, after := read(start), read(end)
		b.ReportMetric((after[0].CPUTime()-before[0].CPUTime())/sustain.Seconds(), "server-cores")
		b.ReportMetric((after[1].CPUTime()-before[1].CPUTime())/sustain.Seconds(), "client-cores")
		b.ReportMetric(float64(after[0].ResidentMemory())/1e6, "server-MB")
	}()
	return done
}
