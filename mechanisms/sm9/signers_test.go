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

// amongSigners returns a job of three keys that is given their table.
func (w *world) amongSigners() *Job {
	job := w.job(each(w.identities()[3:6], w.signer), w.messages(0)).widths(SignatureSize)
	job.eager, job.KeyIndex = true, []uint32{2, 0, 1, 1, 2, 0, 0, 2, 1, 2, 0}
	return job
}

func (w *world) gmsmAccepts(job *Job) {
	for i := range job.Items {
		s := job.Out[0].At(i)
		if !gmsm.Verify(w.signing.PublicKey(), job.key(i).Identity, SigningHID, job.In[0].At(i), new(big.Int).SetBytes(s[:32]), s[32:]) {
			w.Errorf("gmsm refuses signature %d", i)
		}
	}
}

func TestTableOfSigners(t *testing.T) {
	gputest.Use(t, "sm9")
	for name, run := range map[string]Runner{"teams": Scheduled, "alone": withoutTeams} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 0, run)
			job := w.amongSigners()
			w.do(Sign.Run, job, nil)
			w.gmsmAccepts(job)
		})
	}
	t.Run("no room", func(t *testing.T) {
		w := newWorld(t, 0, nil)
		job := w.amongSigners()
		launch := Sign.launch(job)
		launch.Tables[1].Sizes = launch.Tables[1].Sizes[1:]
		w.check(scheduler.Run(launch))
		w.gmsmAccepts(job)
	})
}

func TestTableOfSignersEndsWithItsBatch(t *testing.T) {
	gputest.Use(t, "sm9")
	w, fills := newWorld(t, 0, nil), 0
	var again gpu.Job
	job := w.amongSigners()
	job.run = func(launch *gpu.Job) error {
		fill := launch.Tables[1].Fill
		launch.Tables[1].Fill = func(run gpu.Runner, size int) error {
			fills++
			return fill(run, size)
		}
		again = *launch
		again.Params = slices.Clone(launch.Params)
		return scheduler.Run(launch)
	}
	w.check(Scheduled(Sign, job))
	if w.check(scheduler.Run(&again)); fills != 2 {
		t.Errorf("the table was filled %d times for two batches", fills)
	}
}

func TestSampleShowsAWrongTableOfSigners(t *testing.T) {
	gputest.Faulty(t, "sign gave a result that differs", "sm9")
	w := newWorld(t, 0, nil)
	job := w.amongSigners()
	launch := Sign.launch(job)
	launch.Tables[1] = gputest.Misfilled(launch.Tables[1])
	w.check(scheduler.Run(launch))
	w.gmsmAccepts(job)
}
