package scheduler

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
)

func TestAWaiterHearsItsOutcomeWheneverItIsTold(t *testing.T) {
	var pairs sync.WaitGroup
	for i := range 400 {
		w, outcome := newWaiter(), errors.New("its own")
		w.inKernel = i%2 == 0
		pairs.Go(func() {
			if got := w.wait(); !errors.Is(got, outcome) {
				t.Errorf("waiter %d heard %v", i, got)
			}
		})
		if i%100 == 0 {
			runtime.GC() // which a sleeper must not hold up
		}
		pairs.Go(func() { w.tell(outcome) })
	}
	pairs.Wait()
}

func TestOneCallersBadMemoryIsItsOwnError(t *testing.T) {
	hole, err := unix.Mmap(-1, 0, 4096, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	crowd := NewCrowd(&gpu.Kernel{}, func(b *Batch[byte], _ gpu.Runner) error {
		for i := range b.Items {
			b.Out[0].At(i)[0], b.Status[i] = b.In[0].At(i)[0]+1, batch.OK
		}
		return nil
	})
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			in, out := []byte{byte(i)}, []byte{0}
			switch i % 10 {
			case 0:
				in = hole[:1]
			case 1:
				out = hole[:1]
			}
			_, err := crowd.Join(byte(i), []batch.Column{batch.Fixed(in, 1)}, []batch.Column{batch.Fixed(out, 1)})
			if (err != nil) != (i%10 < 2) || err == nil && out[0] != byte(i+1) {
				t.Errorf("caller %d got %v", i, err)
			}
		})
	}
	callers.Wait()
}
