package edwards

import (
	"bytes"
	"crypto/sha512"
	"sync"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
)

const (
	// SecretSize is the length of an expanded private key: its scalar, the prefix of its nonces, and its public key.
	SecretSize = 3 * Size
	// Grain is the items that share an inversion.
	Grain = groups * field.LaneCount
	// tablesAtOnce is the groups whose tables fit the processor's first cache.
	tablesAtOnce = 2
)

// Expand writes the secret of a seed that its public key follows (RFC 8032, 5.1.5).
func Expand(secret, pair []byte) {
	digest := sha512.Sum512(pair[:Size])
	defer field.Wipe(&digest)
	digest[0] &^= 7
	digest[Size-1] = digest[Size-1]&63 | 64
	copy(secret[copy(secret, digest[:]):], pair[Size:])
}

// A work is the memory for some groups. It holds no pointer, and so lies aligned.
type work[E field.Value] struct {
	public[E]
	private[E]
}

type public[E field.Value] struct {
	tables    [tablesAtOnce][1 << (keyWindow - 1)]Cached[E]
	multiples [1 << (keyWindow - 1)]Completed[E]
	cached    [tablesAtOnce]Cached[E]
	points    [groups]Affine[E]
}

// private is what signing wipes.
type private[E field.Value] struct {
	sums    [groups]Completed[E]
	terms   [groups]Niels[E]
	scratch [2 * groups]E
	scalars [Grain]field.Element
	signs   [groups]comb.Signs
}

var pools [2]sync.Pool

// inChunks gives do as many items at a time as one work holds, and their number of groups.
func inChunks[E field.Value](from, to int, do func(w *work[E], from, items, count int)) {
	width := field.Width[E]()
	pool := &pools[width/field.LaneCount]
	w, _ := pool.Get().(*work[E])
	if w == nil {
		w = new(work[E])
	}
	for ; from < to; from += groups * width {
		items := min(groups*width, to-from)
		do(w, from, items, (items+width-1)/width)
	}
	field.Wipe(&w.private)
	pool.Put(w)
}

// inLanes reports whether so many items are faster that way.
func inLanes(items int) bool { return isa.Lanes && items > 1 }

// hash returns the SHA-512 of three parts, modulo L, in Montgomery form.
func hash(a, b, message []byte) (k field.Element) {
	var digest [sha512.Size]byte
	h := sha512.New()
	h.Write(a)
	h.Write(b)
	h.Write(message)
	h.Sum(digest[:0])
	n, low, high := field.Ed25519N, load(digest[:]), load(digest[Size:])
	n.FromPlain(&low, &low)
	n.FromPlain(&high, &high)
	n.FromPlain(&high, &high)
	n.Add(&k, &low, &high)
	return k
}

// recode takes a scalar below L for a multiple of the generator.
func (w *work[E]) recode(i int, k *field.Element) {
	width := field.Width[E]()
	comb.Recode(&w.signs[i/width], i%width, k, new(field.Ed25519N.Prime()), combWindow)
}

// Sign writes R‖S for the items [from, to), whose keys are expanded.
func Sign(signatures batch.Column, secrets func(i int) []byte, messages batch.Column, from, to int) {
	if inLanes(to - from) {
		sign[field.Lanes](signatures, secrets, messages, from, to)
	} else {
		sign[field.Element](signatures, secrets, messages, from, to)
	}
}

func sign[E field.Value](signatures batch.Column, secrets func(int) []byte, messages batch.Column, from, to int) {
	inChunks(from, to, func(w *work[E], from, items, count int) {
		n, width := field.Ed25519N, field.Width[E]()
		var keys [Grain][]byte // a key index may lie in the caller's memory, so it is read once
		for i := range items {
			keys[i] = secrets(from + i)
			w.scalars[i] = hash(keys[i][Size:2*Size], nil, messages.At(from+i))
			n.ToPlain(&w.scalars[i], &w.scalars[i])
			w.recode(i, &w.scalars[i])
		}
		for g := range count {
			setIdentity(&w.sums[g])
		}
		w.addMultiples(w.sums[:count], Generator)
		flatten(w.points[:], w.sums[:count], w.scratch[:])
		var rs [field.LaneCount]field.Element
		for i := range items {
			if i%width == 0 {
				rs = encode(&w.points[i/width])
			}
			var signature [2 * Size]byte
			store(signature[:], &rs[i%width])
			proof := hash(signature[:Size], keys[i][2*Size:], messages.At(from+i))
			n.Mul(&proof, new(load(keys[i])), &proof)
			n.Add(&proof, &proof, &w.scalars[i])
			store(signature[Size:], &proof)
			copy(signatures.At(from+i), signature[:])
		}
	})
}

// A Verification is the columns of one. Base, if set, is the public key of all items, and a point.
type Verification struct {
	Status               []batch.Status
	Messages, Signatures batch.Column
	Publics              func(i int) []byte
	Base                 *Base
}

// Run sets the statuses of the items [from, to) to OK or Rejected.
func (v *Verification) Run(from, to int) {
	if inLanes(to - from) {
		verify[field.Lanes](v, from, to)
	} else {
		verify[field.Element](v, from, to)
	}
}

// verify checks that R is the very encoding of S·B - k·A.
func verify[E field.Value](v *Verification, from, to int) {
	inChunks(from, to, func(w *work[E], from, items, count int) {
		width, valid := field.Width[E](), w.minusKeys(v, from, items, count)
		for i := range items {
			proof := load(v.Signatures.At(from + i)[Size:])
			if !field.Ed25519N.Exceeds(&proof) {
				valid[i/width] &^= 1 << (i % width)
			}
			w.recode(i, &proof)
		}
		w.addMultiples(w.sums[:count], Generator)
		flatten(w.points[:], w.sums[:count], w.scratch[:])
		var rs [field.LaneCount]field.Element
		for i := range items {
			if i%width == 0 {
				rs = encode(&w.points[i/width])
			}
			v.Status[from+i] = batch.Rejected
			if valid[i/width]>>(i%width)&1 == 1 && rs[i%width] == load(v.Signatures.At(from+i)) {
				v.Status[from+i] = batch.OK
			}
		}
	})
}

// minusKeys sets the sums to -k·A, and returns the lanes whose A is a point. The order of A may be a
// multiple of L, so L - k cannot stand for -k. It takes the odd digits of k|1, and A off again if k is even.
func (w *work[E]) minusKeys(v *Verification, from, items, count int) (valid [groups]field.Mask) {
	var even [groups]field.Mask
	width, bits := field.Width[E](), keyRows*keyWindow
	if v.Base != nil {
		bits = combRows * combWindow
	}
	for i := range items {
		public := v.Publics(from + i)
		k := hash(v.Signatures.At(from + i)[:Size], public, v.Messages.At(from+i))
		field.Ed25519N.ToPlain(&k, &k)
		comb.RecodeOdd(&w.signs[i/width], i%width, &k, bits)
		even[i/width] |= field.Mask(^k[0]&1) << (i % width)
		w.scalars[i] = load(public)
	}
	if v.Base != nil {
		w.minusBase(v.Base, even[:count])
		for g := range valid {
			valid[g] = ^valid[g]
		}
		return valid
	}
	valid = decode(w.points[:count], w.scalars[:items])
	for g := range count {
		lift(&w.sums[g], &w.points[g].X, &w.points[g].Y)
	}
	for first := 0; first < count; first += tablesAtOnce {
		sums := w.sums[first:min(first+tablesAtOnce, count)]
		w.multiply(sums, w.signs[first:])
		for g := range sums {
			field.Ed25519PNeg(&sums[g].X, &sums[g].X)
			edAddCached(&w.multiples[0], &sums[g], &w.tables[g][0])
			field.Select[E](&sums[g], &w.multiples[0], &sums[g], even[first+g])
		}
	}
	return valid
}

// minusBase is that for the one key of all items.
func (w *work[E]) minusBase(base *Base, even []field.Mask) {
	sums, minusA := w.sums[:len(even)], &w.multiples[0]
	tableOf[E](base).Read(&w.terms[0], 0, &minusOne)
	edFromNiels(minusA, &w.terms[0])
	field.Ed25519PNeg(&minusA.X, &minusA.X)
	for g := range sums {
		setIdentity(&sums[g])
		field.Select[E](&sums[g], minusA, &sums[g], even[g])
	}
	w.addMultiples(sums, base)
	for g := range sums {
		field.Ed25519PNeg(&sums[g].X, &sums[g].X)
	}
}

// minusOne has that lowest digit in each lane, whose entry is the base itself.
var minusOne = comb.Signs{[field.LaneCount]byte(bytes.Repeat([]byte{1<<combWindow - 1}, field.LaneCount))}
