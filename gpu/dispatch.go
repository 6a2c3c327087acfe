package gpu

import (
	"cmp"
	"math/bits"
	"runtime"
	"sync"
	"time"
)

const (
	// startAfter is the CPU time that batches must have lost before a worker is worth its start.
	startAfter = 20 * time.Millisecond
	// fastestLaunch is the first guess at a launch of a kernel that states no latency.
	fastestLaunch = 100 * time.Microsecond
	// probeRatio spaces out tries of the slower side, so that they cost about 1% of the time.
	probeRatio = 100
	// probeRun is the jobs of one try. The first finds the other side asleep, and says little.
	probeRun = 4
	// trusted is the number of timings after which an estimate is no longer a guess.
	trusted = 3
)

type side int

const (
	cpuSide side = iota
	gpuSide
)

// timings is what a kernel has learnt, for each class of job, about which side is faster.
type timings struct {
	sync.Mutex
	classes map[class]*contest
}

// A class is the jobs of about one count and one item size.
type class struct{ items, itemBytes int }

type contest struct {
	perItem [2]float64 // nanoseconds
	samples [2]int
	// unprobed is the time spent on the faster side since the slower one last ran.
	unprobed time.Duration
	// probed is the side being tried, and probes the jobs that it still gets.
	probed side
	probes int
}

// contestOf returns the record of a job's class, which begins with the kernel's guesses.
func (j *Job) contestOf() *contest {
	sample := min(j.Items, 64)
	itemBytes := j.bytes(0, sample) / sample
	key := class{bits.Len(uint(j.Items * j.Items)), bits.Len(uint(itemBytes))}
	t := &j.Kernel.timings
	if t.classes[key] == nil {
		cost := float64(j.Kernel.Cost) + float64(itemBytes)/3
		cores := min(runtime.GOMAXPROCS(0), 1+(j.Items-1)/j.grainFor(j.Items))
		latency := float64(cmp.Or(j.Kernel.Latency, fastestLaunch))
		if t.classes == nil {
			t.classes = map[class]*contest{}
		}
		t.classes[key] = &contest{perItem: [2]float64{
			cpuSide: cost / float64(cores),
			gpuSide: latency/float64(j.Items) + float64(j.Kernel.Cost)/500 + float64(itemBytes)/25,
		}}
	}
	return t.classes[key]
}

// choose returns the side that should be faster, or now and then the other, to see if it still is not.
func (c *contest) choose(items int) side {
	best, other := cpuSide, gpuSide
	if c.perItem[gpuSide] < c.perItem[cpuSide] {
		best, other = gpuSide, cpuSide
	}
	unsure := c.samples[best] >= trusted && c.samples[other] < trusted && c.perItem[other] < 3*c.perItem[best]
	if c.probes == 0 && (unsure || float64(c.unprobed) > probeRatio*probeRun*(c.perItem[other]-0.9*c.perItem[best])*float64(items)) {
		c.unprobed, c.probed, c.probes = 0, other, probeRun
	}
	if c.probes > 0 {
		c.probes--
		return c.probed
	}
	return best
}

// record takes a timing. Noise only ever adds time, so a fast one counts for more than a slow one.
func (c *contest) record(s side, items int, took time.Duration) {
	perItem, known := float64(took)/float64(items), &c.perItem[s]
	switch {
	case c.samples[s] == 0:
		*known = min(perItem, 2**known)
	case perItem < *known:
		*known += (perItem - *known) / 2
	default:
		*known += (min(perItem, 3**known) - *known) / 4
	}
	c.samples[s]++
	c.unprobed += took
}

// dispatch runs a job on the side that has been faster for its class.
func (p *pool) dispatch(job *Job) {
	cores := runtime.GOMAXPROCS(0)
	share := int64(min(cores, 1+(job.Items-1)/job.grain()))
	crowd := float64(p.demand.Add(share)) / float64(cores)
	defer p.demand.Add(-share)
	t := &job.Kernel.timings
	t.Lock()
	c := job.contestOf()
	chosen, cpuPerItem := cpuSide, c.perItem[cpuSide]
	if crowd <= 1 {
		chosen = c.choose(job.Items)
	} else if c.perItem[gpuSide] < crowd*cpuPerItem { // jobs share the cores, and hardly slow each other on the card
		chosen = gpuSide
	}
	helping := 0
	if crowd <= 1 && cpuPerItem < 4*c.perItem[gpuSide] { // as for hashing, which PCIe bounds; the rest copy
		helping = runtime.GOMAXPROCS(0) / 2
	}
	t.Unlock()

	began := time.Now()
	if chosen == cpuSide {
		job.onCPU(0, job.Items)
	} else if done, workers := p.bridge(job, cpuPerItem); done == job.Items {
		chosen = cpuSide
	} else if !job.onGPU(workers, done, helping) || done > 0 {
		return
	}
	if crowd > 1 || p.demand.Load() > int64(cores) {
		return // the time was spent waiting for others
	}
	t.Lock()
	c.record(chosen, job.Items, time.Since(began))
	t.Unlock()
}

// bridge works on the CPU until a worker is ready, and returns the number of items that it did.
func (p *pool) bridge(job *Job, cpuPerItem float64) (done int, workers []*worker) {
	defer func() { counters.bridgedItems.Add(uint64(done)) }()
	if len(p.live()) == 0 && p.wanted.Add(int64(cpuPerItem*float64(job.Items))) < int64(startAfter) {
		job.onCPU(0, job.Items)
		return job.Items, nil
	}
	stride := max(4*job.grain()*runtime.GOMAXPROCS(0), int(float64(startAfter)/cpuPerItem))
	for ; done < job.Items; done = min(job.Items, done+stride) {
		if workers = p.serving(job.Kernel.Program); len(workers) > 0 {
			break
		}
		job.onCPU(done, min(job.Items, done+stride))
	}
	return done, workers
}
