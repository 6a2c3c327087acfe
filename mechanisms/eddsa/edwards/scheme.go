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
	encodings [Grain]field.Element
}

// private is what signing wipes.
type private[E field.Value] struct {
	sums    [groups]Completed[E]
	terms   [groups]Niels[E]
	scratch [2 * groups]E
	hasher
	nonces, challenges [Grain]field.Element
	signs              [groups]comb.Signs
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

// Outruns reports whether this package is faster than crypto/ed25519 for so many items. Outside the
// lanes it needs ADX, and a precomputed table for every base.
func Outruns(items int, tabled bool) bool { return inLanes(items) || isa.ADX && tabled }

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
		var keys [Grain][]byte // a key index may lie in the caller's memory, so it is read once
		var texts [Grain][]byte
		for i := range items {
			keys[i], texts[i] = secrets(from+i), messages.At(from+i)
			copy(w.heads[i][:], keys[i][Size:2*Size])
		}
		w.hash(w.nonces[:], Size, texts[:items])
		for i := range items {
			w.recode(i, &w.nonces[i])
		}
		for g := range count {
			setIdentity(&w.sums[g])
		}
		w.addMultiples(w.sums[:count], Generator)
		w.encodeSums(count)
		for i := range items {
			store(w.heads[i][:], &w.encodings[i])
			copy(w.heads[i][Size:], keys[i][2*Size:])
		}
		w.hash(w.challenges[:], 2*Size, texts[:items])
		for i := range items {
			n, proof, signature := field.Ed25519N, &w.challenges[i], signatures.At(from+i)
			n.FromPlain(proof, proof)
			n.Mul(proof, new(load(keys[i])), proof)
			n.Add(proof, proof, &w.nonces[i])
			store(signature, &w.encodings[i])
			store(signature[Size:], proof)
		}
	})
}

func (w *work[E]) encodeSums(count int) {
	flatten(w.points[:], w.sums[:count], w.scratch[:])
	for g := range count {
		encode(w.encodings[g*field.Width[E]():], &w.points[g])
	}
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
		w.encodeSums(count)
		for i := range items {
			v.Status[from+i] = batch.Rejected
			if valid[i/width]>>(i%width)&1 == 1 && w.encodings[i] == load(w.heads[i][:]) {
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
	var texts [Grain][]byte
	for i := range items {
		texts[i] = v.Messages.At(from + i)
		copy(w.heads[i][:Size], v.Signatures.At(from+i))
		copy(w.heads[i][Size:], v.Publics(from+i))
	}
	w.hash(w.challenges[:], 2*Size, texts[:items])
	for i := range items {
		k := &w.challenges[i]
		comb.RecodeOdd(&w.signs[i/width], i%width, k, bits)
		even[i/width] |= field.Mask(^k[0]&1) << (i % width)
		w.encodings[i] = load(w.heads[i][Size:])
	}
	if v.Base != nil {
		w.minusBase(v.Base, even[:count])
		for g := range valid {
			valid[g] = ^valid[g]
		}
		return valid
	}
	valid = decode(w.points[:count], w.encodings[:items])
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
