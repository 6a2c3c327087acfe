package ecbatch

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"math/big"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/scheduler"
)

func TestSignaturesOfEverySizeOfBatch(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		d, seen := o.scalar(), map[string]bool{}
		for _, items := range []int{1, 7, 127, 129, 1031, 4099} {
			// Equal digests must still get different nonces.
			digests, signatures := batch.Fixed(bytes.Repeat(noise(2*o.Size()), items), o.Size()), batch.Blank(items, 2*o.Size())
			succeed(t, o.Sign(signatures, Keys{One: o.secret(t, d)}, &Input{Items: items, Data: digests}))
			for i := range items {
				r := string(signatures.At(i)[:o.Size()])
				if seen[r] || (i < 130 || i%17 == 0 || i == items-1) && !o.Accepts(o.Base(d), digests.At(i), signatures.At(i)) {
					t.Fatalf("signature %d of %d is wrong or repeats an r", i, items)
				}
				seen[r] = true
			}
		}
	}))
}

func TestSigningHardKeysAndDigests(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		var secrets, digests, publics []byte
		for _, d := range []*big.Int{small(1), small(2), plus(o.N, -2), o.top(1), o.scalar()} {
			for _, e := range o.hardDigests() {
				secrets, digests, publics = append(secrets, o.secret(t, d)...), append(digests, o.Encode(e)...), append(publics, o.Base(d)...)
			}
		}
		items, keys := len(digests)/o.Size(), batch.Fixed(secrets, o.Size())
		signatures := batch.Blank(items, 2*o.Size())
		succeed(t, o.Sign(signatures, Keys{Each: keys.At}, &Input{Items: items, Data: batch.Fixed(digests, o.Size())}))
		for i := range items {
			if !o.Accepts(publics[2*o.Size()*i:][:2*o.Size()], digests[o.Size()*i:][:o.Size()], signatures.At(i)) {
				t.Errorf("the signature of %x is wrong", digests[o.Size()*i:][:o.Size()])
			}
		}
	}))
}

func TestMessagesOfEveryLength(t *testing.T) {
	everywhere(t, onEachCurve(func(t *testing.T, o *oracle) {
		var messages [][]byte
		for length := range 200 {
			messages = append(messages, noise(length))
		}
		for _, last := range []int{1000, longMessage + 1} {
			messages[150] = noise(last)
			in, sum := &Input{Items: len(messages), Data: batch.Of(messages...), Messages: true}, sha256.New()
			switch o.Curve {
			case SM2:
				in.Z, sum = batch.Fixed(noise(o.Size()*in.Items), o.Size()), sm3.New()
			case P384:
				sum = sha512.New384()
			}
			d, signatures, status := o.scalar(), batch.Blank(in.Items, 2*o.Size()), noise(in.Items)
			succeed(t, o.Sign(signatures, Keys{One: o.secret(t, d)}, in))
			succeed(t, o.Verify(status, Keys{One: o.Base(d)}, in, signatures))
			for i, message := range messages {
				sum.Reset()
				sum.Write(slices.Concat(in.Z.At(i), message))
				if status[i] != batch.OK || !o.Accepts(o.Base(d), sum.Sum(nil), signatures.At(i)) {
					t.Fatalf("a message of %d bytes has status %d, or a wrong signature", len(message), status[i])
				}
			}
		}
	}))
}

var planted = &gpu.Program{Name: "planted", SelfTest: func(gpu.Runner) error { return nil }}

// signWith has the kernel try the given nonces first. With many items, they share inversions.
func (o *oracle) signWith(t *testing.T, d *big.Int, digests, nonces []byte) batch.Column {
	items := len(digests) / o.Size()
	signatures := batch.Blank(items, 2*o.Size())
	job := o.signJob(signatures, &Keys{One: o.secret(t, d)}, &Input{Items: items, Data: batch.Fixed(digests, o.Size())})
	job.Kernel, job.In = &gpu.Kernel{Program: planted, Name: o.program.Name, Group: group}, append(job.In, batch.Fixed(nonces, o.Size()))
	job.Expect = gputest.Anything
	succeed(t, scheduler.Run(job))
	return signatures
}

// textbook signs as GB/T 32918.2, 6.1 or FIPS 186-5, 6.4.1.
func (o *oracle) textbook(d, e, k *big.Int) []byte {
	r := o.mod(number(o.Base(k)[:o.Size()]))
	if o.Curve != SM2 {
		return o.Encode(r, o.div(o.add(e, o.mul(r, d)), k))
	}
	r = o.add(r, e)
	return o.Encode(r, o.div(o.sub(k, o.mul(r, d)), plus(d, 1)))
}

func TestKernelsGiveTheKnownSignatures(t *testing.T) {
	gputest.Use(t, append(programs, "planted")...)
	nonces := map[*Curve]string{
		SM2:       "59276e27d506861a16680f3ad9c02dccef3cc1fa3cdbe4ce6d54b80deac1bc21",
		P256:      "a6e3c57dd01abe90086538398355dd4c3b17aa873382b0f24d6129493d8aad60",
		P384:      "94ed910d1a099dad3254e9242ae85abde4ba15168eaf0ca87a555fd56d10fbca2907e3e83ba95368623b8c4686915cf9",
		Secp256k1: "39acf1e9498ac2ffb1a35d5401f7162f1b98ba5a49e5b973294a64f068c23f57",
	}
	onEachCurve(func(t *testing.T, o *oracle) {
		e := o.example
		digest := batch.Shared(make([]byte, o.Size()))
		o.Hash(digest, &Input{Items: 1, Data: batch.Shared([]byte(e.message)), Z: batch.Shared(fromHex(e.z)), Messages: true})
		if got := o.signWith(t, number(fromHex(e.d)), digest.Data, fromHex(nonces[o.Curve])); !bytes.Equal(got.Data, fromHex(e.signature)) {
			t.Errorf("got %x, want %s", got.Data, e.signature)
		}
	})(t)
}

// unusable returns nonces, each with a digest, that the standard says to draw again. The nonce
// zero puts a zero inside the shared inversions.
func (o *oracle) unusable(d *big.Int) [][2]*big.Int {
	k := o.scalar()
	x := o.mod(number(o.Base(k)[:o.Size()]))
	if o.Curve != SM2 {
		return [][2]*big.Int{{small(0), k}, {k, o.neg(o.mul(x, d))}}
	}
	return [][2]*big.Int{{small(0), k}, {k, o.neg(x)}, {k, o.neg(o.add(x, k))}, {k, o.sub(o.div(k, d), x)}}
}

func TestKernelsWithHardNonces(t *testing.T) {
	gputest.Use(t, append(programs, "planted")...)
	onEachCurve(func(t *testing.T, o *oracle) {
		d, items := o.scalar(), 2100
		if gputest.OnCard() {
			items = 600_000
		}
		digests, nonces, hard := batch.Fixed(noise(o.Size()*items), o.Size()), batch.Fixed(noise(o.Size()*items), o.Size()), o.unusable(d)
		for _, k := range o.hardScalars() {
			hard = append(hard, [2]*big.Int{k, o.scalar()})
		}
		for i, c := range hard {
			copy(nonces.At(i), o.Encode(c[0]))
			copy(digests.At(i), o.Encode(c[1]))
		}
		signatures, exact := o.signWith(t, d, digests.Data, nonces.Data), 0
		for i := range 2100 {
			if !o.Accepts(o.Base(d), digests.At(i), signatures.At(i)) {
				t.Fatalf("the signature with nonce %x is wrong", nonces.At(i))
			}
			if k := number(nonces.At(i)); k.Sign() > 0 && bytes.Equal(signatures.At(i), o.textbook(d, number(digests.At(i)), k)) {
				exact++
			}
		}
		// Only the threads that met an unusable or exceptional nonce draw theirs again.
		if exact < 2100-12*group {
			t.Errorf("only %d signatures are those of the planted nonces", exact)
		}
	})(t)
}
