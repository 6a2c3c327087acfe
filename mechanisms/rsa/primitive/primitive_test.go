package primitive

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
	"github.com/warphsm/warphsm/internal/timing"
)

var one = big.NewInt(1)

type pair struct {
	p, q, n *big.Int
	e       int64
}

func plus(x *big.Int, y int64) *big.Int { return new(big.Int).Add(x, big.NewInt(y)) }
func power(bits int) *big.Int           { return new(big.Int).Lsh(one, uint(bits)) }

func random(source *rand.ChaCha8, bits int) *big.Int {
	noise := make([]byte, (bits+7)/8)
	_, _ = source.Read(noise)
	return new(big.Int).Rsh(new(big.Int).SetBytes(noise), uint(-bits&7))
}

// primeFrom walks from x to a prime that suits the exponents 3 and 65537.
func primeFrom(x *big.Int, step int64) *big.Int {
	small := big.NewInt(1)
	for i := int64(3); i < 700; i += 2 {
		small.Mul(small, big.NewInt(i))
	}
	for x = plus(x, step); ; x = plus(x, step) {
		if x.Bit(0) == 1 && new(big.Int).GCD(nil, nil, plus(x, -1), big.NewInt(3*cardExponent)).Cmp(one) == 0 &&
			new(big.Int).GCD(nil, nil, x, small).Cmp(one) == 0 && x.ProbablyPrime(0) {
			return x
		}
	}
}

// pairs has, for a size: primes of all ones, of nearly all zeros with p < q, at random, of the most
// unequal lengths that the limbs take, and of lengths that they do not take.
var pairs = map[int]func() []pair{}

func init() {
	for _, bits := range []int{1024, 2048, 3072, 4096} {
		pairs[bits] = sync.OnceValue(func() (all []pair) {
			source, half := rand.NewChaCha8([32]byte{byte(bits >> 8)}), bits/2
			some := func(bits int) *big.Int { return primeFrom(new(big.Int).Add(power(bits-1), random(source, bits-2)), 1) }
			ones, zeros, usual := primeFrom(power(half), -1), primeFrom(power(half-1), 1), some(half)
			for _, primes := range [][2]*big.Int{{ones, usual}, {zeros, ones}, {usual, zeros}, {some(half + 2), some(half - 2)}, {some(half - 64), some(half + 64)}} {
				all = append(all, pair{primes[0], primes[1], new(big.Int).Mul(primes[0], primes[1]), cardExponent})
			}
			return all
		})
	}
}

func (k pair) key() *Key {
	inverse := func(prime *big.Int) []byte { return new(big.Int).ModInverse(big.NewInt(k.e), plus(prime, -1)).Bytes() }
	secrets := &Secrets{P: k.p.Bytes(), Q: k.q.Bytes(), Dp: inverse(k.p), Dq: inverse(k.q), QInv: new(big.Int).ModInverse(k.q, k.p).Bytes()}
	return NewKey(k.n.Bytes(), uint(k.e), secrets, make([]byte, Memory(len(k.n.Bytes()))))
}

// check runs both operations on hard and random inputs under the keys in turn, against math/big.
func check(t *testing.T, keys []pair, items int, run func(*Job)) {
	t.Helper()
	size, source := len(keys[0].n.Bytes()), rand.NewChaCha8([32]byte{byte(items)})
	private := &Job{Private: true, Items: items, In: batch.Blank(items, size), Out: batch.Blank(items, size), Status: bytes.Repeat([]byte{9}, items)}
	public := &Job{Items: items, In: private.In, Out: batch.Blank(items, size)}
	for _, k := range keys {
		private.Keys, public.Keys = append(private.Keys, k.key()), append(public.Keys, NewKey(k.n.Bytes(), uint(k.e), nil, nil))
	}
	for i := range items {
		k, x := keys[i%len(keys)], random(source, 8*size)
		if hard := []*big.Int{new(big.Int), one, plus(k.n, -1), k.p, k.q, plus(power(k.n.BitLen()-1), -1), plus(k.p, -1)}; i < 35 {
			x = hard[(i+items)%len(hard)]
		}
		new(big.Int).Mod(x, k.n).FillBytes(private.In.At(i))
		if len(keys) > 1 {
			private.KeyIndex = append(private.KeyIndex, uint32(i%len(keys)))
		}
	}
	public.KeyIndex = private.KeyIndex
	run(private)
	run(public)
	for i := range items {
		k := keys[i%len(keys)]
		raised := func(x []byte) []byte {
			return new(big.Int).Exp(new(big.Int).SetBytes(x), big.NewInt(k.e), k.n).FillBytes(make([]byte, size))
		}
		if !bytes.Equal(public.Out.At(i), raised(public.In.At(i))) {
			t.Fatalf("item %d of %d has a wrong public result for %x", i, items, public.In.At(i))
		}
		if private.Status[i] != batch.OK || !private.key(i).Fits(private.Out.At(i)) || !bytes.Equal(raised(private.Out.At(i)), private.In.At(i)) {
			t.Fatalf("item %d of %d has status %d, or a wrong private result for %x", i, items, private.Status[i], private.In.At(i))
		}
	}
}

func eachSize(t *testing.T, test func(*testing.T, []pair), sizes ...int) {
	for _, bits := range sizes {
		t.Run(fmt.Sprint(bits), func(t *testing.T) { test(t, pairs[bits]()) })
	}
}

func onCPU(j *Job) { j.onCPU(0, j.Items) }

func TestAgreesWithBig(t *testing.T) {
	isa.Each(t, func(t *testing.T) {
		eachSize(t, func(t *testing.T, keys []pair) {
			small := keys[0]
			small.e = 3
			check(t, append([]pair{small}, keys...), 6, onCPU)
			check(t, keys[:4], 11, onCPU)
			if isa.IFMA || keys[0].n.BitLen() <= 2048 {
				for items := 1; items <= 7; items++ {
					check(t, keys[items%4:][:1], items, onCPU)
				}
				check(t, keys[:3], 40, onCPU)
			}
		}, 1024, 2048, 3072, 4096)
	})
}

func scheduled(t *testing.T, bulk bool) func(*Job) {
	return func(j *Job) { gputest.Run(t, j.launch(bulk)) }
}

func TestKernelsAgreeWithBig(t *testing.T) {
	t.Run("own products", kernelsAgreeWithBig)
	if gputest.OnCard() { // the emulated worker's are those of integers
		t.Setenv("WARPHSM_GPU_FP64", "off")
		t.Run("integer products", kernelsAgreeWithBig)
	}
}

func kernelsAgreeWithBig(t *testing.T) {
	gputest.Use(t, "rsa")
	eachSize(t, func(t *testing.T, keys []pair) {
		for _, bulk := range []bool{false, true} {
			check(t, keys[:4], 7, scheduled(t, bulk))
			if gputest.OnCard() {
				check(t, keys[:4], 5003, scheduled(t, bulk))
				check(t, keys[1:2], 1001, scheduled(t, bulk))
			}
		}
	}, 2048, 3072, 4096)
}

func TestOnlySizesChooseAddresses(t *testing.T) {
	gputest.Trace(t, "rsa")
	for _, bulk := range []bool{false, true} {
		traces := map[uint64]bool{}
		for _, k := range pairs[2048]()[2:4] {
			j := &Job{Private: true, Items: 1, Keys: []*Key{k.key()}, In: batch.Shared(plus(k.n, -5).Bytes()), Out: batch.Blank(1, 256), Status: []byte{9}}
			traces[gputest.Addresses(t, j.launch(bulk))] = true
		}
		if len(traces) != 1 {
			t.Error("two keys gave two sequences of addresses")
		}
	}
}

func TestLayoutsAreTheKernels(t *testing.T) {
	l, _, _ := layouts(384)
	f := make(form, l.privateLength())
	at := func(part []uint64) int { return 8 * (len(f) - cap(part)) }
	n, p := l.public(f), l.prime(f, 1)
	gputest.SameLayouts(t, "rsa.cu", map[string]any{
		"(RSA<3072, 15, 4>::HALF)": l.half, "(RSA<3072, 15, 4>::EXPONENT_BITS)": l.primeBits,
		"sizeof(PublicKey<30>)": 8 * l.publicLength(), "sizeof(PrivateKey<30>)": 8 * len(f),
		"offsetof(PublicKey<30>, rr)": at(n.rr), "offsetof(PublicKey<30>, neg_inverse)": at(n.negInverse),
		"offsetof(PrivateKey<30>, primes[1].p)": at(p.m), "offsetof(PrivateKey<30>, primes[1].rr)": at(p.rr),
		"offsetof(PrivateKey<30>, primes[1].rrr)": at(p.rrr), "offsetof(PrivateKey<30>, primes[1].exponent)": at(p.exponent),
		"offsetof(PrivateKey<30>, primes[1].weight)": at(p.weight), "offsetof(PrivateKey<30>, primes[1].neg_inverse)": at(p.negInverse),
	})
}

func TestAFaultInOneHalfNeverLeaves(t *testing.T) {
	refused := func(t *testing.T, k *Key, items int, run func(*Job)) {
		j := &Job{Private: true, Items: items, Keys: []*Key{k}, In: batch.Shared(bytes.Repeat([]byte{7}, 256)), Status: make([]byte, items)}
		j.Out = batch.Fixed(bytes.Repeat([]byte{1}, 256*items), 256)
		if run(j); j.Status[0] != batch.KeyUnusable || !bytes.Equal(j.Out.At(0), make([]byte, 256)) {
			t.Errorf("status %d and result %x", j.Status[0], j.Out.At(0))
		}
	}
	isa.Each(t, func(t *testing.T) {
		k := pairs[2048]()[2].key()
		if _, f := k.best(); f == nil {
			k.generic().p.exponent[9] ^= 1
		}
		defer func(harmless func([]uint64)) { spoil = harmless }(spoil)
		spoil = func(power []uint64) { power[3] ^= 1 }
		refused(t, k, 1, onCPU)
		refused(t, k, 8, onCPU)
	})
	t.Run("kernel", func(t *testing.T) {
		gputest.Use(t, "rsa")
		k := pairs[2048]()[2].key()
		l, _, _ := layouts(256)
		l.prime(k.limbs, 1).exponent[3] ^= 1
		for _, bulk := range []bool{false, true} {
			refused(t, k, 1, func(j *Job) {
				job := j.launch(bulk)
				job.Expect = func(x *gpu.Sample) { x.Status[0] = batch.KeyUnusable }
				gputest.Run(t, job)
			})
		}
	})
}

func TestLimbsHoldAnyNumber(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for length := range 300 {
		for _, size := range []int{52, 64} {
			x, limbs, sum := random(source, 8*length), make([]uint64, 80), new(big.Int)
			split(limbs, x.Bytes(), size)
			for i, limb := range limbs {
				sum.Add(sum, new(big.Int).Lsh(new(big.Int).SetUint64(limb&limbMask(size)), uint(i*size)))
			}
			back := make([]byte, 512)
			if join(back, limbs, size); sum.Cmp(x) != 0 || new(big.Int).SetBytes(back).Cmp(x) != 0 {
				t.Fatalf("%x in limbs of %d bits gave %x and %x", x, size, sum, back)
			}
		}
	}
}

// BenchmarkLeaks fails if the time depends on the exponents or the input, or does not where a leak is planted.
func BenchmarkLeaks(b *testing.B) {
	isa.Each(b, func(b *testing.B) {
		for name, items := range map[string]int{"single": 1, "lanes": 4, "planted": 1} {
			b.Run(name, func(b *testing.B) {
				k := pairs[2048]()[2].key()
				j := &Job{Private: true, Items: items, Keys: []*Key{k}, Out: batch.Blank(items, 256), Status: make([]byte, items)}
				subject := timing.Subject{
					Prepare: func(secret []byte) []byte { return append([]byte{0}, bytes.Repeat(secret, 8)[1:]...) },
					Run: func(input []byte) {
						// The exponents are wrong for the key, so that either class fails its check alike.
						if l, f := k.best(); f != nil {
							split(l.prime(f, 0).exponent, input[:128], 64)
							split(l.prime(f, 1).exponent, input[128:], 64)
						} else {
							copy(k.generic().p.exponent, input)
						}
						j.In = batch.Shared(input)
						if onCPU(j); name == "planted" && input[1] == 0 {
							k.apply(false, j.Out.At(0), input)
						}
					},
				}
				var s timing.Samples
				for b.Loop() {
					s.Measure(subject, 50)
				}
				if b.ReportMetric(s.T(), "t"); s.T() > timing.Threshold != (name == "planted") {
					b.Errorf("t is %.1f", s.T())
				}
			})
		}
	})
}
