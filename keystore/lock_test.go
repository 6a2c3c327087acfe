package keystore

import (
	"errors"
	"sync"
	"testing"
)

// A second copy of the library has its own list of open lock files.
func TestTwoCopiesInOneProcessTakeTurns(t *testing.T) {
	const rounds = 30
	first := newFixture(t, 0)
	clear(lockFiles.open)
	var group sync.WaitGroup
	for _, f := range []*fixture{first, openFixture(t, first.folder, 0)} {
		group.Go(func() {
			for range rounds {
				if err := f.add(1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	check(t, errors.Join(first.Inspect(), first.readAll(2*rounds)))
}
