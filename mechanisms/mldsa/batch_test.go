package mldsa

import (
	"bytes"
	"crypto/sha3"
	"math/bits"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
	"github.com/warphsm/warphsm/mechanisms/pqkey/pqtest"
)

// Table 1 of FIPS 204.
var standard = []struct{ k, omega, challenge, zBits, beta, highs, w1Bits int }{
	{4, 80, 32, 18, 78, 44, 6}, {6, 55, 48, 20, 196, 16, 4}, {8, 75, 64, 20, 120, 16, 4},
}

func TestKernelsSignAndVerifyAsGmsmDoes(t *testing.T) {
	gputest.Use(t, "mldsa")
	noise := pqtest.NewNoise()
	for _, s := range kernels {
		// One key with a table, and several without.
		for _, count := range []int{1, 3} {
			privates, publics := noise.Pairs(Family, s.Set, count)
			items, context := pqtest.Items(5), noise.Bytes(255*(count/3))
			var messages [][]byte
			for i := range items { // without a context, 69 and 70 bytes end the first block
				messages = append(messages, noise.Bytes([]int{0, 69, 70, 71, 300 + i%700}[i%5]))
			}
			signed := pqtest.Call(items, privates, []batch.Column{batch.Of(messages...), noise.Column(items, randomSize)}, s.ResultSize)
			pqtest.SameOnBoth(t, s.signatures(s.workOf(*signed, context)))
			for i := 1; i < items; i += 2 {
				signed.Out[0].At(i)[noise.IntN(s.ResultSize)] ^= 1 << (i % 8)
			}
			keys := batch.Blank(items, s.PublicSize)
			for i := range items {
				copy(keys.At(i), publics[i%count].Value)
			}
			in := []batch.Column{signed.In[0], pqtest.Skewed(signed.Out[0], items), pqtest.Skewed(keys, items)}
			for _, call := range []*mechanisms.Batch{pqtest.Call(items, publics, in[:2]), pqtest.Call(items, nil, in)} {
				pqtest.SameOnBoth(t, s.verification(s.workOf(*call, context)))
				for i, status := range call.Status {
					if (status == batch.OK) != (i%2 == 0) {
						t.Errorf("%s: item %d has status %d", s.Name, i, status)
					}
				}
			}
		}
	}
}

func wantVerdicts(t *testing.T, s *kernelSet, public []byte, message []byte, valid, invalid [][]byte) {
	t.Helper()
	all := slices.Concat(valid, invalid)
	call := pqtest.Call(len(all), nil, []batch.Column{batch.Shared(message), batch.Fixed(slices.Concat(all...), s.ResultSize), batch.Shared(public)})
	pqtest.SameOnBoth(t, s.verification(s.workOf(*call, nil)))
	if !bytes.Equal(call.Status, append(make([]byte, len(valid)), bytes.Repeat([]byte{batch.Rejected}, len(invalid))...)) {
		t.Errorf("%s: the statuses are %v", s.Name, call.Status)
	}
}

// The first four encode the same hints as the signature does, and so only a strict reader refuses them.
func TestMalformedHintsAreRefused(t *testing.T) {
	gputest.Use(t, "mldsa")
	noise := pqtest.NewNoise()
	for _, s := range kernels {
		p, message := standard[s.Index()], []byte("hints")
		private, public := s.Pair(noise.Bytes(Family.SeedSize))
		signed := pqkey.OneItem(private, [][]byte{message, make([]byte, randomSize)}, s.ResultSize)
		s.signatures(s.workOf(*signed, nil)).CPU(0, 1)
		var invalid [][]byte
		for _, change := range []func(places, ends []byte){
			func(places, _ []byte) { places[0], places[1] = places[1], places[0] },
			func(places, ends []byte) { places[ends[p.k-1]] = 1 },
			func(places, _ []byte) { places[p.omega-1] = 1 },
			func(places, ends []byte) { places[ends[p.k-1]], ends[p.k-1] = places[ends[p.k-1]-1], ends[p.k-1]+1 },
			func(_, ends []byte) { ends[1] = ends[0] - 1 },
			func(_, ends []byte) { ends[p.k-1] = byte(p.omega + 1) },
			func(_, ends []byte) { ends[0] = 255 },
		} {
			signature := bytes.Clone(signed.Out[0].Data)
			hints := signature[s.ResultSize-p.omega-p.k:]
			change(hints[:p.omega], hints[p.omega:])
			invalid = append(invalid, signature)
		}
		wantVerdicts(t, s, public.Value, message, [][]byte{signed.Out[0].Data}, invalid)
	}
}

const q = 8380417

func power(base, exponent int) (result int) {
	for result = 1; exponent > 0; exponent, base = exponent/2, base*base%q {
		if exponent%2 == 1 {
			result = result * base % q
		}
	}
	return result
}

// firstColumn returns that of the matrix whose seed is zeros, by the definition of the NTT.
func firstColumn(rows int) [][256]int {
	column := make([][256]int, rows)
	for row := range column {
		stream := sha3.SumSHAKE128(append(make([]byte, 33), byte(row)), 1024)
		for i := 0; i < 256; stream = stream[3:] {
			value := int(stream[0]) | int(stream[1])<<8 | int(stream[2]&0x7f)<<16
			if value >= q {
				continue
			}
			root, term := power(1753, 511-2*int(bits.Reverse8(byte(i)))), value*power(256, q-2)%q
			for j := range 256 {
				column[row][j], term = (column[row][j]+term)%q, term*root%q
			}
			i++
		}
	}
	return column
}

func appendBits(out []byte, width, count int, value func(i int) int) []byte {
	packed := make([]byte, width*count/8)
	for bit := range width * count {
		packed[bit/8] |= byte(value(bit/width) >> (bit % width) & 1 << (bit % 8))
	}
	return append(out, packed...)
}

// Under the public key of zeros anyone can sign, with any z.
func TestTheBoundOnZIsExact(t *testing.T) {
	gputest.Use(t, "mldsa")
	for _, s := range kernels {
		p, public := standard[s.Index()], make([]byte, s.PublicSize)
		column, gamma1, gamma2 := firstColumn(p.k), 1<<(p.zBits-1), (q-1)/(2*p.highs)
		mu := sha3.SumSHAKE256(append(sha3.SumSHAKE256(public, hashSize), 0, 0), hashSize)
		sign := func(z int) []byte {
			hashed := appendBits(slices.Clone(mu), p.w1Bits, 256*p.k, func(i int) int {
				return (column[i/256][i%256]*(z+q)%q + gamma2 - 1) / (2 * gamma2) % p.highs
			})
			count := (s.ResultSize - p.challenge - p.omega - p.k) * 8 / p.zBits
			signature := appendBits(sha3.SumSHAKE256(hashed, p.challenge), p.zBits, count, func(i int) int { return gamma1 - z*(1-min(i, 1)) })
			return append(signature, make([]byte, p.omega+p.k)...)
		}
		bound := gamma1 - p.beta
		wantVerdicts(t, s, public, nil, [][]byte{sign(bound - 1), sign(1 - bound)}, [][]byte{sign(bound), sign(-bound), sign(gamma1)})
	}
}

// A small change to s1 leaves the rejections, the challenge and the hints as they are.
func TestThePrivateKeyChoosesNoAddress(t *testing.T) {
	gputest.Trace(t, "mldsa")
	s, traces, signatures := kernels[1], map[uint64]bool{}, map[string]bool{}
	key, _ := s.Pair(make([]byte, Family.SeedSize))
	for _, pair := range []byte{0x00, 0x44, 0x18} {
		key.Value[128] = pair
		key.Parsed, _ = s.ParsePrivate(key.Value, make([]byte, s.Scratch))
		call := pqkey.OneItem(key, [][]byte{[]byte("message"), make([]byte, randomSize)}, s.ResultSize)
		traces[gputest.Addresses(t, s.signatures(s.workOf(*call, nil)))], signatures[string(call.Out[0].Data)] = true, true
	}
	if len(traces) != 1 || len(signatures) != 3 {
		t.Errorf("three keys gave %d sequences of addresses, and %d signatures", len(traces), len(signatures))
	}
}
