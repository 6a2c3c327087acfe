// Package bench times operations through a PKCS#11 library, from the caller's memory to the
// caller's memory, and checks a sample of the results with other implementations.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/internal/batch"
)

const (
	// checked is the results of each thread that are checked.
	checked = 64
	// laps is the parts of a run, whose median rate counts.
	laps = 10
	// turns is the laps of each target, where several take turns.
	turns = 25
	// Small calls take turns with enough inputs that no cache can learn them.
	distinctItems = 512
	distinctBytes = 16 << 20
	// maxInput bounds the messages of all threads of a cell.
	maxInput = 8 << 30
)

// ErrUnsupported marks a cell that the library cannot serve in the way asked for.
var ErrUnsupported = errors.New("not supported")

// A Cell is one measurement to make.
type Cell struct {
	Workload       *Workload
	Way            Way
	Items, Threads int
	// Length is the bytes of each message, if the workload has messages. Zero is its default.
	Length   int
	Duration time.Duration
}

// A Result is a cell's figures. Latency is that of one call.
type Result struct {
	Library  string        `json:"library"`
	Workload string        `json:"workload"`
	Way      Way           `json:"way"`
	Items    int           `json:"items"`
	Threads  int           `json:"threads"`
	Rate     float64       `json:"items_per_second"`
	ByteRate float64       `json:"bytes_per_second,omitempty"`
	Median   time.Duration `json:"median_ns"`
	Tail     time.Duration `json:"p99_ns"`
	// GPUShare is the part of the items that the GPU did.
	GPUShare float64 `json:"gpu_share"`
}

// A thread makes its calls in turn, again and again.
type thread struct {
	session   *client.Session
	callers   []*caller
	turn      int
	latencies []time.Duration
	rates     []float64 // calls a second, for each lap
}

// A trial is one target's part in a measurement.
type trial struct {
	*Target
	way     Way
	threads []*thread
	before  map[string]uint64
}

// Measure makes fresh inputs, warms up, runs for the cell's duration, and checks the results. Several
// targets take short turns, so that each meets the same state of the machine.
func Measure(cell Cell, targets ...*Target) (results []*Result, err error) {
	cell.Length = cmp.Or(cell.Length, cell.Workload.Length)
	if cell.Workload.Length > 0 && cell.Items*cell.Threads*cell.Length > maxInput {
		return nil, fmt.Errorf("%w: its input would pass %d GiB", ErrUnsupported, maxInput>>30)
	}
	trials := make([]trial, len(targets))
	for i, target := range targets {
		trials[i].Target = target
		defer trials[i].close()
		if err := trials[i].prepare(cell); err != nil {
			return nil, err
		}
	}
	rounds, lap := 1, cell.Duration/laps
	if len(trials) > 1 {
		rounds, lap = turns, cell.Duration/turns
	}
	for range rounds {
		for _, i := range rand.Perm(len(trials)) { // a turn feels what the last has left running, or gone cold
			if err := runAll(trials[i].threads, cell.Duration/time.Duration(rounds), lap); err != nil {
				return nil, err
			}
		}
	}
	for i := range trials {
		result, err := trials[i].conclude(cell)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (t *trial) prepare(cell Cell) (err error) {
	if t.way, err = t.wayFor(cell); err != nil {
		return err
	}
	for range cell.Threads {
		session, err := t.Library.OpenSession(t.Slot)
		if err != nil {
			return err
		}
		th := &thread{session: session}
		t.threads = append(t.threads, th)
		for range max(1, min(distinctItems/cell.Items, distinctBytes/(cell.Items*cell.Length+1))/cell.Threads) {
			c, err := t.newCaller(session, cell, t.way)
			if err != nil {
				return err
			}
			th.callers = append(th.callers, c)
		}
	}
	err = t.warm(cell.Duration / 8)
	t.before = t.counters()
	return err
}

func (t *trial) close() {
	for _, th := range t.threads {
		for _, c := range th.callers {
			c.close()
		}
		th.session.Close()
	}
}

func (t *trial) conclude(cell Cell) (*Result, error) {
	result := summarise(t.threads, cell)
	result.Library, result.Way = t.Name, t.way
	after := t.counters()
	if onGPU := after["gpu_items"] - t.before["gpu_items"]; onGPU > 0 {
		result.GPUShare = float64(onGPU) / float64(onGPU+after["cpu_items"]-t.before["cpu_items"])
	}
	for _, th := range t.threads {
		for _, c := range th.callers[:min(th.turn, len(th.callers), checked)] {
			if err := c.check(); err != nil {
				return nil, fmt.Errorf("%s gave a wrong result: %w", cell.Workload.Name, err)
			}
		}
	}
	return result, nil
}

// warm runs until any GPU worker has started, and the rate has stopped rising as tables are built.
func (t *trial) warm(round time.Duration) error {
	for best, start := time.Duration(0), time.Now(); ; {
		before := t.counters()
		if err := runAll(t.threads, round, round/laps); err != nil {
			return err
		}
		latency, after := median(t.threads[0].latencies), t.counters()
		for _, th := range t.threads {
			th.latencies, th.rates = th.latencies[:0], th.rates[:0]
		}
		switch {
		case after["bridged_items"] > before["bridged_items"] && time.Since(start) < 100*round:
			continue
		case best > 0 && latency > best*4/5, latency > time.Second && after["gpu_items"] == before["gpu_items"]:
			return nil
		}
		best = latency
	}
}

// runAll keeps the first thread on the calling goroutine, and so on one core from turn to turn.
func runAll(threads []*thread, duration, lap time.Duration) error {
	var group errgroup.Group
	for _, th := range threads[1:] {
		group.Go(func() error { return th.run(duration, lap) })
	}
	return cmp.Or(threads[0].run(duration, lap), group.Wait())
}

func (th *thread) run(duration, length time.Duration) (err error) {
	start := time.Now()
	for now := time.Duration(0); err == nil && (now < duration || now == 0); {
		lap, calls := now, 0
		for ; err == nil && (calls == 0 || now-lap < length); calls++ {
			began := now
			err = th.callers[th.turn%len(th.callers)].call()
			th.turn++
			now = time.Since(start)
			th.latencies = append(th.latencies, now-began)
		}
		th.rates = append(th.rates, float64(calls)/(now-lap).Seconds())
	}
	return err
}

func summarise(threads []*thread, cell Cell) *Result {
	r := &Result{Workload: cell.Workload.Name, Items: cell.Items, Threads: cell.Threads}
	var latencies []time.Duration
	for _, th := range threads {
		calls := median(th.rates)
		r.Rate += calls * float64(cell.Items)
		if cell.Workload.Bytes {
			for _, c := range th.callers {
				r.ByteRate += calls * float64(batch.PackedSize(&c.In[0], cell.Items)) / float64(len(th.callers))
			}
		}
		latencies = append(latencies, th.latencies...)
	}
	r.Median = median(latencies)
	r.Tail = latencies[len(latencies)*99/100]
	return r
}

// median sorts its argument.
func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// check looks at the first and last results and a sample between. A verification must also fail
// once a signature is spoilt.
func (c *caller) check() error {
	if i := c.Failed(); i >= 0 {
		return fmt.Errorf("item %d has status %d", i, c.Status[i])
	}
	for n := range min(checked, c.Items) {
		i := rand.IntN(c.Items)
		if n < 2 {
			i = n * (c.Items - 1)
		}
		if !c.Right(i) {
			return fmt.Errorf("another implementation disagrees on item %d", i)
		}
	}
	if c.Signatures == nil {
		return nil
	}
	c.Signatures.At(rand.IntN(c.Items))[7] ^= 1
	if c.call() == nil && c.Failed() < 0 {
		return errors.New("it accepted a spoilt signature")
	}
	return nil
}
