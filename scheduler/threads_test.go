package scheduler

import (
	"errors"
	"runtime"
	"sync"
	"testing"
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
