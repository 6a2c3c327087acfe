package harness

import (
	"flag"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/client"
)

var softHSM = flag.String("softhsm", "/usr/lib/softhsm/libsofthsm2.so", "the `path` of SoftHSM's library")

var cpuTime = flag.Bool("cpu-time", false, "race by the processor time of all this process's threads, which other programs disturb less")

func raceClock() time.Duration {
	clock, now := int32(unix.CLOCK_MONOTONIC), unix.Timespec{}
	if *cpuTime {
		clock = unix.CLOCK_PROCESS_CPUTIME_ID
	}
	_ = unix.ClockGettime(clock, &now) // both clocks exist
	return time.Duration(now.Nano())
}

// Race times two functions that each work on as many items, and reports the median time of an item
// on each side. The sides take short turns, so that a busy or throttled machine slows both alike.
func Race(b *testing.B, items int, ours, peer func()) {
	const fewestTurns, turn = 5, 2 * time.Millisecond
	var times [2][]float64
	for b.Loop() {
		for i := range 2 * fewestTurns {
			run, start, calls := []func(){ours, peer}[i%2], raceClock(), 0
			for raceClock()-start < turn {
				for range 1 + calls/2 {
					run()
					calls++
				}
			}
			times[i%2] = append(times[i%2], float64(raceClock()-start)/float64(calls*items))
		}
	}
	b.ReportMetric(Median(times[0]), "ns/op")
	b.ReportMetric(Median(times[1]), "peer-ns/op")
	b.ReportMetric(Median(times[1])/Median(times[0]), "times-peer")
}

// Median returns the middle one of values.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// SoftHSM returns a session, with the user logged in, on a scratch token of SoftHSM.
func (h *Home) SoftHSM() *client.Session {
	h.T.Helper()
	h.T.Setenv("SOFTHSM2_CONF", h.Write("softhsm.conf", []byte("directories.tokendir = "+h.T.TempDir())))
	library, err := client.LoadStandard(*softHSM)
	h.Check(err)
	h.T.Cleanup(func() { library.Close() })
	return h.NewToken(library)
}

// NewToken initialises a library, makes a token in it with the scratch token's label and PINs, and logs in.
func (h *Home) NewToken(library *client.Library) *client.Session {
	h.T.Helper()
	h.Check(library.Call("C_Initialize", nil))
	_, err := library.InitToken(Label, SOPIN, PIN)
	h.Check(err)
	session, err := library.Login(Label, PIN)
	h.Check(err)
	return session
}
