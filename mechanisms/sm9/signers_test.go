package sm9

import (
	"math/big"
	"slices"
	"testing"

	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/scheduler"
)

// amongSigners signs with three keys that are given their table, and counts what gmsm accepts.
func (w *world) amongSigners(run gpu.Runner) (accepted int) {
	job := w.job(each(w.identities()[3:6], w.signer), w.messages(0)[:8]).widths(SignatureSize)
	job.eager, job.run, job.KeyIndex = true, run, []uint32{2, 0, 1, 1, 2, 0, 0, 2}
	for i, s := range w.do(Sign.Run, job, nil)[0] {
		if gmsm.Verify(w.signing.PublicKey(), job.key(i).Identity, SigningHID, job.In[0].At(i), new(big.Int).SetBytes(s[:32]), s[32:]) {
			accepted++
		}
	}
	return accepted
}

func TestTableOfSigners(t *testing.T) {
	gputest.Use(t, "sm9", "arithmetic")
	for name, run := range map[string]Runner{"teams": Scheduled, "alone": withoutTeams} {
		w := newWorld(t, 0, run)
		expect := func(table string, want int, change func(*gpu.Job)) {
			if got := w.amongSigners(func(launch *gpu.Job) error { change(launch); return scheduler.Run(launch) }); got != want {
				t.Errorf("%s, with %s: gmsm accepts %d signatures, not %d", name, table, got, want)
			}
		}
		expect("no room", 8, func(launch *gpu.Job) { launch.Tables[1].Sizes = launch.Tables[1].Sizes[1:] })
		expect("a wrong table", 0, func(launch *gpu.Job) {
			launch.Tables[1], launch.Expect = gputest.Misfilled(launch.Tables[1]), gputest.Anything
		})
		var again gpu.Job
		expect("the table", 8, func(launch *gpu.Job) {
			again = *launch
			again.Params = slices.Clone(launch.Params)
		})
		kept, fill := true, again.Tables[1].Fill
		again.Tables[1].Fill = func(run gpu.Runner, size int) error {
			kept = false
			return fill(run, size)
		}
		if w.check(scheduler.Run(&again)); kept {
			t.Errorf("%s: the table outlasts its batch", name)
		}
	}
}
