package primitive

import (
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
	"github.com/warphsm/warphsm/scheduler"
)

// A Job is numbers to raise to the public or the private exponents of keys of one size. Inputs and
// outputs are as long as the modulus, and each input Fits its key.
type Job struct {
	Private bool
	Items   int
	Keys    []*Key
	// KeyIndex gives each item's place in Keys. Without it, there is one key for all.
	KeyIndex []uint32
	In, Out  batch.Column
	// Status is for a private job. A result that fails its check is zeros, with KeyUnusable.
	Status []batch.Status
}

// crowds join the private operations of single calls, by the size of their keys.
var crowds = map[int]*scheduler.Crowd[*Key]{}

func init() {
	for size, set := range kernels {
		crowds[size] = scheduler.NewCrowd(set.private, func(b *scheduler.Batch[*Key], card gpu.Runner) error {
			j := Job{Private: true, Items: b.Items, Keys: b.Keys, KeyIndex: b.KeyIndex, In: b.In[0], Out: b.Out[0], Status: b.Status}
			if card != nil {
				return new(j).Run(card)
			}
			j.onCPU(0, j.Items)
			return nil
		})
	}
}

// Single does one item, and reports whether the result is right. A private one may join those of
// other threads. A public one is done sooner than a thread is woken.
func (k *Key) Single(private bool, out, in []byte) (right bool) {
	if !private {
		return k.apply(false, out, in)
	}
	defer scheduler.Leave()
	if !scheduler.Enter() || k.limbs == nil {
		return k.apply(true, out, in)
	}
	status, err := crowds[len(k.N)].Join(k, []batch.Column{batch.Fixed(in, len(in))}, []batch.Column{batch.Fixed(out, len(out))})
	return err == nil && status == batch.OK || k.apply(true, out, in)
}

func (k *Key) apply(private bool, out, in []byte) bool {
	var status [1]batch.Status
	j := Job{Private: private, Items: 1, Keys: []*Key{k}, In: batch.Shared(in), Out: batch.Shared(out), Status: status[:]}
	j.onCPU(0, 1)
	return status[0] == batch.OK
}

func (j *Job) key(item int) *Key {
	if j.KeyIndex == nil {
		return j.Keys[0]
	}
	return j.Keys[j.KeyIndex[item]]
}

// best returns the form that this processor computes with, or nil.
func (k *Key) best() (layout, form) {
	limbs, words, _ := layouts(len(k.N))
	if isa.Lanes {
		return limbs, k.limbs
	}
	return words, k.words
}

func (j *Job) onCPU(from, to int) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	defer w.wipe(0)
	for ; from < to; w.wipe(0) {
		g := group{workspace: w, e: j.key(from).E}
		for ; g.count < min(field.LaneCount, to-from); g.count++ {
			k, i := j.key(from+g.count), g.count
			if g.layout, g.keys[i] = k.best(); g.keys[i] == nil || k.E != g.e {
				break
			}
			g.in[i], g.out[i] = w.take(2*g.half), w.take(2*g.half)
			split(g.in[i], j.In.At(from+i), g.bits)
		}
		if g.count == 0 {
			j.runGeneric(from)
		} else {
			j.runGroup(&g, from)
		}
		from += max(1, g.count)
	}
}

func (j *Job) runGeneric(item int) {
	if k := j.key(item).generic(); j.Private {
		j.conclude(item, k.decrypt(j.Out.At(item), j.In.At(item)))
	} else {
		k.encrypt(j.Out.At(item), j.In.At(item))
	}
}

func (j *Job) runGroup(g *group, first int) {
	right := ^uint(0)
	if j.Private {
		right = g.decrypt()
	} else {
		g.encrypt(&g.out, &g.in)
	}
	for i := range g.count {
		if right>>i&1 == 1 {
			join(j.Out.At(first+i), g.out[i], g.bits)
		}
		if j.Private {
			j.conclude(first+i, right>>i&1 == 1)
		}
	}
}

func (j *Job) conclude(item int, right bool) {
	if j.Status[item] = batch.OK; !right {
		clear(j.Out.At(item))
		j.Status[item] = batch.KeyUnusable
	}
}
