package gpu_test

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/chacha20"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
)

var arithmetic = &gpu.Program{Name: "arithmetic", SelfTest: func(gpu.Runner) error { return nil }}

func random(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func number(hex string) *big.Int {
	n, _ := new(big.Int).SetString(hex, 16)
	return n
}

// awkward returns values around the modulus and the powers of two, and runs of full and empty limbs.
func awkward(p *big.Int) (values []*big.Int) {
	size := (p.BitLen() + 7) / 8
	for _, base := range []*big.Int{big.NewInt(2), p, new(big.Int).Rsh(p, 1), new(big.Int).Lsh(big.NewInt(1), uint(8*size-1))} {
		for delta := int64(-2); delta <= 1; delta++ {
			values = append(values, new(big.Int).Add(base, big.NewInt(delta)))
		}
	}
	// With the values above, these give products that reduce to just above 0 and just below p.
	radix := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	for _, x := range []*big.Int{new(big.Int).Mod(radix, p), new(big.Int).ModInverse(new(big.Int).Rsh(radix, 1), p)} {
		values = append(values, x, new(big.Int).Sub(p, x))
	}
	source := rand.New(rand.NewPCG(1, 2))
	for i := range 80 {
		var value []byte
		for range size / 4 {
			limbs := []uint32{0xffffffff, 0, 1, 0xfffffffe, 0x80000000, source.Uint32()}
			value = binary.BigEndian.AppendUint32(value, limbs[source.IntN(1+i%len(limbs))])
		}
		values = append(values, new(big.Int).SetBytes(value))
	}
	for value := range slices.Chunk(random(1, size*16), size) {
		values = append(values, new(big.Int).SetBytes(value))
	}
	for _, value := range values {
		value.SetBit(value, p.BitLen(), 0) // for a prime of 255 bits, which one subtraction must reduce
	}
	return values
}

func TestFieldsAgreeWithBig(t *testing.T) {
	gputest.Use(t, "arithmetic")
	moduli := map[string]*big.Int{
		"sm9p": number("B640000002A3A6F1D603AB4FF58EC74521F2934B1A7AEEDBE56F9B27E351457D"),
		"sm9n": number("B640000002A3A6F1D603AB4FF58EC74449F2934B18EA8BEEE56EE19CD69ECF25"),
	}
	moduli["ed25519p"] = number("7" + strings.Repeat("F", 61) + "ED")
	for name, peer := range ectest.Peers {
		name = strings.ToLower(strings.ReplaceAll(name, "-", ""))
		moduli[name+"p"], moduli[name+"n"] = peer.P, peer.N
	}
	for name, p := range moduli {
		t.Run(name, func(t *testing.T) { checkField(t, name, p) })
	}
}

func checkField(t *testing.T, name string, p *big.Int) {
	values, size := awkward(p), (p.BitLen()+7)/8
	var as, bs []byte
	for _, a := range values {
		for _, b := range values {
			as, bs = append(as, a.FillBytes(make([]byte, size))...), append(bs, b.FillBytes(make([]byte, size))...)
		}
	}
	out := batch.Fixed(make([]byte, 9*len(as)), 9*size)
	gputest.Run(t, &gpu.Job{
		Kernel: &gpu.Kernel{Program: arithmetic, Name: name}, Items: len(as) / size,
		In: []batch.Column{batch.Fixed(as, size), batch.Fixed(bs, size)}, Out: []batch.Column{out},
		CPU: func(int, int) {}, Expect: gputest.Anything,
	})
	mul := func(a, b *big.Int) *big.Int { return new(big.Int).Mul(a, b) }
	r := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	if name == "secp256k1p" || name == "ed25519p" {
		r.SetInt64(1) // it is reduced by folding
	}
	half := new(big.Int).ModInverse(big.NewInt(2), p)
	overR, inverses := new(big.Int).ModInverse(r, p), make([]*big.Int, len(values))
	for i, a := range values {
		inverses[i] = mul(mul(r, r), new(big.Int).Exp(a, new(big.Int).Sub(p, big.NewInt(2)), p))
	}
	for item := range len(as) / size {
		i, j := item/len(values), item%len(values)
		a, b := values[i], values[j]
		for k, want := range []*big.Int{
			new(big.Int).Add(a, b), new(big.Int).Sub(a, b), mul(mul(a, b), overR), mul(mul(a, a), overR), inverses[i], inverses[j],
			mul(a, half), mul(mul(new(big.Int).Sub(a, b), b), overR), mul(mul(new(big.Int).Sub(a, b), a), overR),
		} {
			if got := new(big.Int).SetBytes(out.At(item)[size*k:][:size]); got.Cmp(new(big.Int).Mod(want, p)) != 0 {
				t.Fatalf("operation %d on %x and %x gives %x", k, a, b, got)
			}
		}
	}
}

func TestChaChaAgreesWithXCrypto(t *testing.T) {
	gputest.Use(t, "arithmetic")
	const items = 50
	keys := batch.Fixed(random(2, 32*items), 32)
	job := keyedJob(items, keys.At)
	gputest.Run(t, job)
	inputs, out := job.In[0], job.Out[0]
	for i := range items {
		cipher, err := chacha20.NewUnauthenticatedCipher(keys.At(i), inputs.At(i)[4:])
		if err != nil {
			t.Fatal(err)
		}
		want := make([]byte, 32)
		cipher.SetCounter(binary.LittleEndian.Uint32(inputs.At(i)))
		if cipher.XORKeyStream(want, want); !bytes.Equal(out.At(i), want) {
			t.Fatalf("block %d is %x, want %x", i, out.At(i), want)
		}
	}
}
