package scheduler

import (
	"cmp"
	"math/bits"
	"sync"
	"time"

	"github.com/warphsm/warphsm/gpu"
)

const (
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

// timings is what is known of a kernel, for each class of job, about which side is faster.
type timings struct {
	sync.Mutex
	classes map[class]*estimate
}

var kernelTimings sync.Map // *gpu.Kernel to *timings

func timingsOf(kernel *gpu.Kernel) *timings {
	t, ok := kernelTimings.Load(kernel)
	if !ok {
		t, _ = kernelTimings.LoadOrStore(kernel, &timings{classes: map[class]*estimate{}})
	}
	return t.(*timings)
}

// A class is the jobs of about one count and one item size.
type class struct{ items, itemBytes int }

// An estimate is the time that each side takes for a class.
type estimate struct {
	perItem [2]float64 // nanoseconds
	samples [2]int
	// unprobed is the time spent on the faster side since the slower one last ran.
	unprobed time.Duration
	// probed is the side being tried, and probes the jobs that it still gets.
	probed side
	probes int
}

// of returns the estimate for a job's class, which begins with the kernel's guesses.
func (t *timings) of(j *gpu.Job) *estimate {
	sample := min(j.Items, 64)
	itemBytes := j.Bytes(0, sample) / sample
	key := class{bits.Len(uint(j.Items * j.Items)), bits.Len(uint(itemBytes))}
	if t.classes[key] == nil {
		cost := float64(j.Kernel.Cost) + float64(itemBytes)/3
		cores := min(Cores(), 1+(j.Items-1)/grainFor(j, j.Items))
		latency := float64(cmp.Or(j.Kernel.Latency, fastestLaunch))
		t.classes[key] = &estimate{perItem: [2]float64{
			cpuSide: cost / float64(cores),
			gpuSide: latency/float64(j.Items) + float64(j.Kernel.Cost)/500 + float64(itemBytes)/25,
		}}
	}
	return t.classes[key]
}

// choose returns the side that should be faster, or now and then the other, to see if it still is not.
func (e *estimate) choose(items int) side {
	best, other := cpuSide, gpuSide
	if e.perItem[gpuSide] < e.perItem[cpuSide] {
		best, other = gpuSide, cpuSide
	}
	unsure := e.samples[best] >= trusted && e.samples[other] < trusted && e.perItem[other] < 3*e.perItem[best]
	if e.probes == 0 && (unsure || float64(e.unprobed) > probeRatio*probeRun*(e.perItem[other]-0.9*e.perItem[best])*float64(items)) {
		e.unprobed, e.probed, e.probes = 0, other, probeRun
	}
	if e.probes > 0 {
		e.probes--
		return e.probed
	}
	return best
}

// record takes a timing. Noise only ever adds time, so a fast one counts for more than a slow one.
func (e *estimate) record(s side, items int, took time.Duration) {
	perItem, known := float64(took)/float64(items), &e.perItem[s]
	switch {
	case e.samples[s] == 0:
		*known = min(perItem, 2**known)
	case perItem < *known:
		*known += (perItem - *known) / 2
	default:
		*known += (min(perItem, 3**known) - *known) / 4
	}
	e.samples[s]++
	e.unprobed += took
}

// dispatch runs a job on the side that has been faster for its class.
func (s *scheduler) dispatch(job *gpu.Job) {
	cores := Cores()
	share := int64(min(cores, 1+(job.Items-1)/grain(job)))
	crowd := float64(s.demand.Add(share)) / float64(cores)
	defer s.demand.Add(-share)
	t := timingsOf(job.Kernel)
	t.Lock()
	e := t.of(job)
	chosen, cpuPerItem := cpuSide, e.perItem[cpuSide]
	if crowd <= 1 {
		chosen = e.choose(job.Items)
	} else if e.perItem[gpuSide] < crowd*cpuPerItem { // jobs share the cores, and hardly slow each other on the card
		chosen = gpuSide
	}
	helping := 0
	if crowd <= 1 && cpuPerItem < 4*e.perItem[gpuSide] { // as for hashing, which PCIe bounds; the rest copy
		helping = Cores() / 2
	}
	t.Unlock()

	began := time.Now()
	if chosen == cpuSide {
		onCPU(job, 0, job.Items)
	} else if done, workers := s.bridge(job, cpuPerItem); done == job.Items {
		chosen = cpuSide
	} else if !onGPU(job, workers, done, helping) || done > 0 {
		return
	}
	if crowd > 1 || s.demand.Load() > int64(cores) {
		return // the time was spent waiting for others
	}
	t.Lock()
	e.record(chosen, job.Items, time.Since(began))
	t.Unlock()
}
