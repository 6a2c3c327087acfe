package ec

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

const (
	seedSize = 32
	// hedgeSize covers a seed, a counter, a secret and a digest.
	hedgeSize = seedSize + 8 + SecretSize + field.Size
	// noncesPerSeed keeps the system's generator off the path of nearly every call.
	noncesPerSeed = 1024
)

// A nonceSource makes hedged nonces: SM3 of a random seed, a counter, the secret and the digest.
// If a snapshot of the machine repeats a seed, a nonce still repeats only for the same signature.
type nonceSource struct {
	seed   [seedSize]byte
	drawn  uint64
	hedges [Grain * hedgeSize]byte
	hashes [Grain * sm3.Size]byte
}

// draw sets k[i] to a nonce for items[i]. Once in 2^32 it is not below n.
func (s *nonceSource) draw(k []field.Element, items []signing) {
	hedges, hashes := batch.Fixed(s.hedges[:len(k)*hedgeSize], hedgeSize), batch.Fixed(s.hashes[:len(k)*sm3.Size], sm3.Size)
	for i := range k {
		if s.drawn%noncesPerSeed == 0 {
			rand.Read(s.seed[:])
		}
		s.drawn++
		hedge := (*[hedgeSize]byte)(hedges.At(i))
		*(*[seedSize]byte)(hedge[:]) = s.seed
		binary.BigEndian.PutUint64(hedge[seedSize:], s.drawn)
		items[i].secret.PutBytes(hedge[seedSize+8:])
		items[i].e.PutBytes(hedge[seedSize+8+SecretSize:])
	}
	sm3.SumRange(hashes, nil, hedges, 0, len(k))
	for i := range k {
		k[i].SetBytes(hashes.At(i))
	}
	clear(hedges.Data)
	clear(hashes.Data)
}

// drawNonces sets w.k to a nonce from 1 to n-1 for each of items.
func (c *Curve) drawNonces(w *chunk, items []signing) {
	w.nonces.draw(w.k[:len(items)], items)
	for i := range items {
		for !c.group.N.Exceeds(&w.k[i]) || w.k[i].IsZero() {
			w.nonces.draw(w.k[i:i+1], items[i:])
		}
	}
}

// drawKeys sets the first n of w.k to private keys, straight from the system's generator.
func (c *Curve) drawKeys(w *chunk, n int) {
	random := batch.Fixed(w.nonces.hashes[:n*ScalarSize], ScalarSize)
	rand.Read(random.Data)
	for i := range n {
		for !c.readPrivate(&w.k[i], random.At(i)) {
			rand.Read(random.At(i))
		}
	}
	clear(random.Data)
}
