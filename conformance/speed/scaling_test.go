package speed

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

const (
	// workerVariable makes this program a worker on the library that it names.
	workerVariable = "WARPHSM_TEST_WORKER"
	turn           = 250 * time.Millisecond
	batchItems     = 1024
)

func TestMain(m *testing.M) {
	if path := os.Getenv(workerVariable); path != "" {
		serve(path)
		return
	}
	m.Run()
}

// A job gives a thread, which has its own session on a shared key, the call to repeat.
type job struct {
	name    string
	items   int
	prepare func(pair) func()
}

var jobs = []job{
	{"sign", 1, func(p pair) func() { sign, _ := p.singleCalls(); return sign }},
	{"verify", 1, func(p pair) func() { _, verify := p.singleCalls(); return verify }},
	{"batch-sign", batchItems, func(p pair) func() { sign, _, _ := p.batchCalls(random(batchItems * messageSize)); return sign }},
	{"batch-verify", batchItems, func(p pair) func() { _, verify, _ := p.batchCalls(random(batchItems * messageSize)); return verify }},
	{"batch-SM3", batchItems, func(p pair) func() { hash, _ := hashing(p.Session, random(batchItems<<10), 1<<10); return hash }},
}

// serve reads lines of a job's number and a count of threads, and answers each with the items a
// second of one turn.
func serve(path string) {
	// The callers' own garbage is not what is measured.
	debug.SetGCPercent(2000)
	key := sm2Curve.newPair(must(must(client.Open(path)).Login(harness.Label, harness.PIN)))
	calls := make([][]func(), len(jobs))
	for {
		var number, threads int
		if _, err := fmt.Scanln(&number, &threads); err != nil {
			return
		}
		for len(calls[number]) < threads {
			key.Session = must(key.Library.OpenSession(key.Slot))
			calls[number] = append(calls[number], jobs[number].prepare(key))
		}
		fmt.Println(repeat(calls[number][:threads]) * float64(jobs[number].items))
	}
}

// repeat makes each call on a thread of its own for a turn, and returns the calls a second.
func repeat(calls []func()) (total float64) {
	var group sync.WaitGroup
	rates, start := make([]float64, len(calls)), time.Now()
	for i, call := range calls {
		group.Go(func() {
			count := 0.0
			for ; time.Since(start) < turn; count++ {
				call()
			}
			rates[i] = count / time.Since(start).Seconds()
		})
	}
	group.Wait()
	for _, rate := range rates {
		total += rate
	}
	return total
}

type worker struct {
	in  io.Writer
	out io.Reader
}

func startWorker(h *harness.Home, environment ...string) worker {
	command := h.Command(must(os.Executable()))
	command.Env = append(append(command.Env, workerVariable+"="+h.Library), environment...)
	command.Stderr = os.Stderr
	w := worker{must(command.StdinPipe()), bufio.NewReader(must(command.StdoutPipe()))}
	h.Check(command.Start())
	h.T.Cleanup(func() { _ = command.Wait() })
	return w
}

// rate gives the workers a turn together.
func rate(workers []worker, job, threads int) (total float64) {
	for _, w := range workers {
		must(fmt.Fprintln(w.in, job, threads))
	}
	for _, w := range workers {
		var one float64
		must(fmt.Fscanln(w.out, &one))
		total += one
	}
	return total
}

// BenchmarkScaling sets a thread for each core in one process against a process for each core.
func BenchmarkScaling(b *testing.B) {
	h, _ := newToken(b)
	cores := runtime.NumCPU()
	one, many := []worker{startWorker(h)}, make([]worker, cores)
	for i := range many {
		many[i] = startWorker(h, "GOMAXPROCS=1")
	}
	for number, job := range jobs {
		b.Run(job.name, func(b *testing.B) {
			rate(one, number, cores)
			rate(many, number, 1)
			var threads, processes []float64
			for b.Loop() {
				threads, processes = append(threads, rate(one, number, cores)), append(processes, rate(many, number, 1))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(harness.Median(threads), "threads/s")
			b.ReportMetric(harness.Median(processes), "processes/s")
			b.ReportMetric(100*harness.Median(threads)/harness.Median(processes), "%")
		})
	}
}
