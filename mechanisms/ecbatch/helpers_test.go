package ecbatch

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/mechanisms/ec/ectest"
)

// An oracle is a curve of ours beside someone else's.
type oracle struct {
	*Curve
	*ectest.Peer
}

var oracles = func() (all []*oracle) {
	for _, c := range curves {
		all = append(all, &oracle{c, ectest.Peers[c.Name()]})
	}
	return all
}()

// programs are those of the curves.
var programs = []string{"sm2", "p256", "p384", "secp256k1"}

func everywhere(t *testing.T, test func(*testing.T)) { gputest.Everywhere(t, programs, test) }

func onEachCurve(test func(*testing.T, *oracle)) func(*testing.T) {
	return func(t *testing.T) {
		for _, o := range oracles {
			t.Run(o.Name(), func(t *testing.T) { test(t, o) })
		}
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var source = rand.NewChaCha8([32]byte{'e', 'c'})

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = source.Read(data)
	return data
}

func number(data []byte) *big.Int       { return new(big.Int).SetBytes(data) }
func small(x int64) *big.Int            { return big.NewInt(x) }
func power(bit uint) *big.Int           { return new(big.Int).Lsh(small(1), bit) }
func plus(a *big.Int, b int64) *big.Int { return new(big.Int).Add(a, small(b)) }

// top returns the power of two that lies so many bits below the width.
func (o *oracle) top(below int) *big.Int { return power(uint(o.N.BitLen() - below)) }

// Arithmetic modulo n.
func (o *oracle) mod(a *big.Int) *big.Int    { return new(big.Int).Mod(a, o.N) }
func (o *oracle) add(a, b *big.Int) *big.Int { return o.mod(new(big.Int).Add(a, b)) }
func (o *oracle) sub(a, b *big.Int) *big.Int { return o.mod(new(big.Int).Sub(a, b)) }
func (o *oracle) mul(a, b *big.Int) *big.Int { return o.mod(new(big.Int).Mul(a, b)) }
func (o *oracle) div(a, b *big.Int) *big.Int { return o.mul(a, new(big.Int).ModInverse(b, o.N)) }
func (o *oracle) neg(a *big.Int) *big.Int    { return o.sub(o.N, a) }
func (o *oracle) scalar() *big.Int           { return o.mod(number(noise(o.Size()))) }

func (o *oracle) secret(t *testing.T, d *big.Int) []byte {
	secret := make([]byte, o.Size())
	succeed(t, o.Prepare(secret, o.Encode(d)))
	return secret
}

// hardScalars has the ends of the range, runs of ones, and the scalars for which the last addition
// of a multiplication meets an equal point: small ones for a window, and these for a comb.
func (o *oracle) hardScalars() []*big.Int {
	scalars := []*big.Int{power(128), o.top(1), plus(o.top(1), -1), plus(o.top(32), -1), o.mod(o.P)}
	for _, k := range []int64{1, 2, 3, 6, 10, 14, 18, 22, 26, 30} {
		scalars = append(scalars, small(k))
	}
	for _, top := range []uint{uint(o.N.BitLen() - 16), uint(o.N.BitLen() - 8)} {
		digit := new(big.Int).Rsh(o.N, top)
		for _, shift := range []int64{-2, -1, 0, 1} {
			if k := o.mul(plus(digit, shift), power(top+1)); k.Sign() > 0 {
				scalars = append(scalars, k)
			}
		}
	}
	scalars = append(scalars, o.SplitEdges()...)
	for _, k := range slices.Clone(scalars) {
		scalars = append(scalars, o.neg(k))
	}
	return scalars
}

func (o *oracle) hardDigests() []*big.Int {
	return []*big.Int{small(0), small(1), plus(o.N, -1), o.N, plus(o.N, 1), plus(o.P, -1), o.P, plus(o.top(0), -1)}
}
