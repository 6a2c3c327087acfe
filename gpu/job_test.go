package gpu_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/scheduler"
)

var join = &gpu.Kernel{Program: arithmetic, Name: "join", Grain: 64}

// joinJob hashes a‖b for each item, and sets its status to the mark.
func joinJob(items int, a, b, out batch.Column, mark byte) *gpu.Job {
	status := make([]batch.Status, items)
	hash := func(digest []byte, i int) batch.Status {
		*(*[sm3.Size]byte)(digest) = sm3.Sum(slices.Concat(a.At(i), b.At(i)))
		return mark
	}
	return &gpu.Job{
		Kernel: join, Items: items, Params: []byte{mark}, In: []batch.Column{a, b}, Out: []batch.Column{out}, Status: status,
		CPU: func(from, to int) {
			for i := from; i < to; i++ {
				status[i] = hash(out.At(i), i)
			}
		},
		Expect: func(x *gpu.Sample) { x.Status[0] = hash(x.Out[0].Data, x.Item) },
	}
}

func plainJob(items int, mark byte) *gpu.Job {
	return joinJob(items, batch.Fixed(random(mark, 40*items), 40), batch.Shared([]byte{mark}), batch.Fixed(make([]byte, 32*items), 32), mark)
}

func check(t *testing.T, job *gpu.Job) {
	t.Helper()
	if err := scheduler.Run(job); err != nil {
		t.Error(err)
		return
	}
	for i := range job.Items {
		want := sm3.Sum(slices.Concat(job.In[0].At(i), job.In[1].At(i)))
		if !bytes.Equal(job.Out[0].At(i), want[:]) || job.Status[i] != job.Params[0] {
			t.Errorf("item %d of %d is %x with status %d, want %x", i, job.Items, job.Out[0].At(i), job.Status[i], want)
			return
		}
	}
}

func anyColumn(source *rand.Rand, memory []byte, items int) batch.Column {
	width, data := source.IntN(140), memory[source.IntN(16):]
	switch source.IntN(5) {
	case 0:
		return batch.Shared(data[:width])
	case 1:
		return batch.Column{Data: data, Width: width, Stride: width + source.IntN(40)}
	case 2:
		spans := make([]batch.Span, items)
		for i := range spans {
			spans[i] = batch.Span{Offset: source.IntN(1 << 16), Length: source.IntN(200)}
		}
		return batch.Ragged(data, spans)
	}
	return batch.Fixed(data, width)
}

func anyOutput(source *rand.Rand, data []byte, items int) batch.Column {
	switch source.IntN(4) {
	case 0:
		return batch.Column{Data: data, Width: 32, Stride: 33 + source.IntN(30)}
	case 1:
		spans := make([]batch.Span, items)
		for i, place := range source.Perm(items) {
			spans[i] = batch.Span{Offset: 32 * place, Length: 32}
		}
		return batch.Ragged(data, spans)
	}
	return batch.Fixed(data, 32)
}

func sharedBuffer(t *testing.T, content []byte) []byte {
	memory, err := gpu.AllocShared(len(content))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := gpu.FreeShared(memory); err != nil {
			t.Error(err)
		}
	})
	return append(memory[:0], content...)
}

func TestEveryShapeOfColumn(t *testing.T) {
	gputest.Use(t, "arithmetic")
	source := rand.New(rand.NewPCG(3, 4))
	inputs := [][]byte{random(4, 4<<20), sharedBuffer(t, random(5, 4<<20))}
	outputs := [][]byte{make([]byte, 2<<20), sharedBuffer(t, make([]byte, 2<<20))}
	for round := range 60 {
		items := []int{1, 7, 129, 3000, 20011}[round%5]
		a, b := anyColumn(source, inputs[source.IntN(2)], items), anyColumn(source, inputs[source.IntN(2)], items)
		check(t, joinJob(items, a, b, anyOutput(source, outputs[source.IntN(2)], items), byte(round)))
	}
}

func TestItemTooLargeForALaunchGoesToTheCPU(t *testing.T) {
	gputest.Configure(t, config.GPU, config.Workers{Timeout: 300}, "arithmetic")
	grown := gputest.Counting()
	messages := batch.Of([]byte("a"), random(6, 9<<20), []byte("c"))
	check(t, joinJob(3, messages, batch.Shared(nil), batch.Fixed(make([]byte, 96), 32), 1))
	if grown("gpu_items") != 2 || grown("cpu_items") != 1 {
		t.Errorf("the GPU did %d items and the CPU %d", grown("gpu_items"), grown("cpu_items"))
	}
}

func TestSmallJobsOfManyThreadsShareLaunches(t *testing.T) {
	gputest.Use(t, "arithmetic")
	grown := gputest.Counting()
	var threads sync.WaitGroup
	for thread := range 32 {
		threads.Go(func() {
			for round := range 10 {
				check(t, plainJob(1+thread*round, byte(thread)))
			}
		})
	}
	threads.Wait()
	if grown("merged_calls") == 0 {
		t.Error("no call shared a launch")
	}
}

func TestCoresShareALargeJobWithTheCard(t *testing.T) {
	gputest.Configure(t, config.Auto, config.Workers{Timeout: 300}, "arithmetic")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	const items = 50_000
	job := joinJob(items, batch.Fixed(random(1, 1024*items), 1024), batch.Shared(nil), batch.Fixed(make([]byte, 32*items), 32), 1)
	gputest.Await(t, "a shared job", func() bool {
		// A new kernel has no timings, and guesses that the card is about twice as fast.
		job.Kernel = &gpu.Kernel{Program: arithmetic, Name: "join", Grain: 64}
		grown := gputest.Counting()
		clear(job.Out[0].Data)
		check(t, job)
		return grown("bridged_items") == 0 && grown("cpu_items") > 0 && grown("gpu_items") > 0
	})
}

func TestCoresAwaitTheWorkerOnlyForALongRun(t *testing.T) {
	defer scheduler.Forecast(0)
	for items, waits := range map[int64]bool{100: false, 1 << 40: true} {
		gputest.Configure(t, config.Auto, config.Workers{Timeout: 300}, "arithmetic")
		grown, job := gputest.Counting(), plainJob(100, 1)
		job.Kernel = &gpu.Kernel{Program: arithmetic, Name: job.Kernel.Name, Cost: 100 * time.Microsecond}
		began := time.Now()
		scheduler.Forecast(items)
		check(t, job)
		// On a busy machine the wait may reach its bound.
		if waited := grown("gpu_items") == job.Items || time.Since(began) > time.Second; waits && !waited || !waits && grown("gpu_items") > 0 {
			t.Errorf("with %d items to come, the card did %d", items, grown("gpu_items"))
		}
	}
}

func TestAHugeJobDoesNotHoldUpASmallOne(t *testing.T) {
	gputest.Use(t, "arithmetic")
	var stuck atomic.Int32
	var huge sync.WaitGroup
	release, job := make(chan struct{}), plainJob(200_000, 1)
	job.Kernel = &gpu.Kernel{Program: arithmetic, Name: "join", Chunk: 1000}
	job.Keys = func(i int) []byte {
		if i%1000 == 1 {
			stuck.Add(1)
			<-release
		}
		return nil
	}
	huge.Go(func() { check(t, job) })
	gputest.Await(t, "the huge job to take its streams", func() bool { return stuck.Load() >= 2 })
	time.Sleep(50 * time.Millisecond) // for any more that it can get
	check(t, plainJob(100, 2))
	close(release)
	huge.Wait()
}
