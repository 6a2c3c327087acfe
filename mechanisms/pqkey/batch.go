package pqkey

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/mechanisms"
)

// TableFrom is the items that a key serves in batches before its matrix gets a table. Without one, the
// card expands the matrix for each item.
const TableFrom = 1024

// Encoded is a key as the kernels take it.
type Encoded struct {
	Set *Set
	// Bytes is the standard's encoding. That of a public key has its hash behind it.
	Bytes []byte
	// Rho begins with the seed of the matrix.
	Rho  []byte
	Uses comb.Uses
}

func (e *Encoded) encoded() *Encoded { return e }

// EncodedOf takes a key of either family.
func EncodedOf(key *mechanisms.Key) *Encoded {
	return key.Parsed.(interface{ encoded() *Encoded }).encoded()
}

// Index is the set's place in its family, by which the kernels know it too.
func (s *Set) Index() int { return int(s.Number - 1) }

// Describe completes one of the set's batch operations, whose name and number come without the set's.
func (s *Set) Describe(b *mechanisms.BatchOperation) *mechanisms.BatchOperation {
	b.ID, b.Name = b.ID+0x10*uint32(s.Index()), s.Name+"-"+b.Name
	b.Suits = func(key *mechanisms.Key) error {
		if other := EncodedOf(key).Set; other != s {
			return ck.KeySizeRange.Errorf("this batch takes keys of %s, not of %s", s.Name, other.Name)
		}
		return nil
	}
	return b
}

// Kernels do one operation with a key's table, and without one.
type Kernels struct{ WithTable, WithoutTable *gpu.Kernel }

// KernelsLike returns copies of k, the second for the kernel that has "_without_table" behind its name.
func KernelsLike(k gpu.Kernel) Kernels {
	without := k
	without.Name += "_without_table"
	return Kernels{&k, &without}
}

// Job returns a call's job with its columns and keys, and the table that matrix fills if it has one key.
func (s *Set) Job(kernels Kernels, matrix *gpu.Kernel, call *mechanisms.Batch) *gpu.Job {
	job := &gpu.Job{Kernel: kernels.WithoutTable, Items: call.Items, Params: []byte{byte(s.Index())}, In: call.In, Out: call.Out, Status: call.Status}
	switch keys := call.Keys; {
	case len(keys) > 1:
		job.Keys, job.KeyIndex, job.KeyCount = func(k int) []byte { return EncodedOf(keys[k]).Bytes }, call.KeyIndex, len(keys)
	case len(keys) == 1:
		key := EncodedOf(keys[0])
		job.Key = key.Bytes
		if key.Uses.Add(call.Items); key.Uses.Reach(TableFrom) {
			job.Kernel, job.Tables = kernels.WithTable, []*gpu.Table{s.table(matrix, key, keys[0].ID)}
		}
	}
	return job
}

// table is public, but goes with its key all the same.
func (s *Set) table(matrix *gpu.Kernel, key *Encoded, owner uint64) *gpu.Table {
	table := &gpu.Table{ID: key, Owner: owner, Sizes: []int{s.MatrixSize}}
	table.Fill = func(run gpu.Runner, _ int) error {
		return run(&gpu.Job{Kernel: matrix, Items: 1, Params: []byte{byte(s.Index())}, Key: key.Rho[:32], Tables: []*gpu.Table{table}})
	}
	return table
}

// Pair returns the keys of a seed, outside any token and in ordinary memory.
func (s *Set) Pair(seed []byte) (private, public *mechanisms.Key) {
	private, public = &mechanisms.Key{Class: ck.ClassPrivateKey}, &mechanisms.Key{Class: ck.ClassPublicKey}
	private.Value, public.Value = s.Expand(seed)
	private.Parsed, _ = s.ParsePrivate(private.Value, make([]byte, s.Scratch))
	public.Parsed, _ = s.ParsePublic(public.Value)
	return private, public
}

// TestPair returns the keys of a self-test. One of them has a table, so the sets together try each kernel both ways.
func (s *Set) TestPair(f *Family) (private, public *mechanisms.Key) {
	private, public = s.Pair(make([]byte, f.SeedSize))
	EncodedOf([]*mechanisms.Key{public, private}[s.Index()%2]).Uses.Add(TableFrom)
	return private, public
}

// OneItem returns a call for a self-test. The item is its launch's sample, so the CPU checks it.
func OneItem(key *mechanisms.Key, in [][]byte, outSizes ...int) *mechanisms.Batch {
	call := &mechanisms.Batch{Items: 1, Status: make([]batch.Status, 1)}
	if key != nil {
		call.Keys = []*mechanisms.Key{key}
	}
	for _, value := range in {
		call.In = append(call.In, batch.Shared(value))
	}
	for _, size := range outSizes {
		call.Out = append(call.Out, batch.Blank(1, size))
	}
	return call
}

// Drawn returns the 32 bytes that a kernel draws for a sample.
func Drawn(x *gpu.Sample) []byte {
	var number gpu.Number
	x.Draw(&number, 0, nil)
	slices.Reverse(number[:])
	return number[:]
}

// KeyOf returns the parsed key of an item. A call without keys has public ones as its last input.
func (s *Set) KeyOf(call *mechanisms.Batch, item int) (any, error) {
	if len(call.Keys) > 0 {
		return call.Key(item).Parsed, nil
	}
	return s.ParsePublic(call.In[len(call.In)-1].At(item))
}
