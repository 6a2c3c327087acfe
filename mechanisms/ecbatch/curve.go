// Package ecbatch runs batches on the curves of package ec. Each function pairs a kernel of
// gpu/kernels/ec_kernels.cuh with the same work from package ec, and package gpu picks between them.
package ecbatch

import (
	"slices"
	"time"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/gputable"
)

// DigestSize is the length of the hashes that the kernels compute. A batch's digests have its curve's Size.
const DigestSize = 32

const (
	// group is GROUP of gpu/kernels/invert.cuh.
	group = 8
	// maxCounted bounds the public keys whose uses are counted.
	maxCounted = 4096
)

// A Curve is a curve with its hash, its kernels and its tables.
type Curve struct {
	*ec.Curve
	hash      func(digests, prefixes, messages batch.Column, from, to int)
	program   *gpu.Program
	example   example
	combs     gputable.Combs
	generator []*gpu.Table // its one table
	uses      comb.Counter
	pool      noncePool
	tag       gpu.Tag
	chains    []*Chain

	sign, precompute, verify, verifyComb *gpu.Kernel
}

// newCurve takes the name of the curve's program, and the best window for its generator's table.
func newCurve(curve *ec.Curve, program string, hash func(_, _, _ batch.Column, _, _ int), window int, e example) *Curve {
	c := &Curve{Curve: curve, hash: hash, example: e, uses: comb.Counter{Limit: maxCounted, Threshold: comb.PointOnCard}}
	c.program = gpu.Register(&gpu.Program{Name: program, SelfTest: c.selfTest})
	c.combs = gputable.Combs{Kernel: c.kernel("table", 0, 0), Bits: 8 * c.Size(), EntrySize: 2 * c.Size()}
	c.sign = c.kernel("sign", 2*time.Microsecond, 150*time.Microsecond)
	c.precompute = c.kernel("precompute", 2*time.Microsecond, 150*time.Microsecond)
	c.verify = c.kernel("verify", 10*time.Microsecond, time.Millisecond)
	c.verifyComb = c.kernel("verify_comb", 3*time.Microsecond, 200*time.Microsecond)
	c.sign.Group, c.precompute.Group, c.precompute.Secret = group, group, true
	c.generator = []*gpu.Table{c.comb(c.generatorPoint(), slices.Compact([]int{window, 16, 8})...)}
	c.tag = gpu.Tag{Column: 2, Offset: c.Size() / 2} // within r
	return c
}

func (c *Curve) generatorPoint() []byte { return c.Parameters()[2*c.Size():] }

func (c *Curve) comb(point []byte, windows ...int) *gpu.Table {
	return c.combs.Of(string(point), point, windows...)
}

// tableOf returns the table of a batch's one public key, once that has been used enough.
func (c *Curve) tableOf(public []byte, items int) *gpu.Table {
	if public == nil || !c.uses.Add(public, items) || c.CheckPoint(public) != nil {
		return nil
	}
	return c.comb(public, 16, 8)
}

func (c *Curve) kernel(name string, cost, latency time.Duration) *gpu.Kernel {
	return &gpu.Kernel{Program: c.program, Name: name, Cost: cost, Latency: latency, Grain: ec.Grain}
}

// Keys gives a batch its keys: the same for all items, or else a column or a function of them.
type Keys struct {
	One    []byte
	Column batch.Column
	Each   func(i int) []byte
	// With Index, Each gives Count keys, and item i has Each(Index[i]).
	Index []uint32
	Count int
}

// from returns the keys of the items from first on. It is short enough to inline, and so to allocate nothing.
func (k *Keys) from(first int) ec.Keys { return func(i int) []byte { return k.at(first + i) } }

func (k *Keys) at(i int) []byte {
	switch {
	case k.One != nil:
		return k.One
	case k.Index != nil:
		return k.Each(int(k.Index[i]))
	case k.Each != nil:
		return k.Each(i)
	}
	return k.Column.At(i)
}
