package timing

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/internal/isa"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

func TestTFindsASmallShiftAmongOutliers(t *testing.T) {
	for shift, leaks := range map[float64]bool{0: false, 10: true} {
		var s Samples
		random := mathrand.New(mathrand.NewPCG(1, 1))
		for i := range 20000 {
			time := 5000 + 50*random.NormFloat64() + float64(i%2)*shift
			if random.IntN(50) == 0 {
				time += 1e6 * random.Float64()
			}
			s[i%2] = append(s[i%2], time)
		}
		if s.T() > Threshold != leaks {
			t.Errorf("a shift of %v ns gives t = %.1f", shift, s.T())
		}
	}
}

// BenchmarkLeaks fails if the time of any subject depends on its secret, or that of the planted leak does not.
func BenchmarkLeaks(b *testing.B) {
	isa.Each(b, func(b *testing.B) {
		judge(b, "planted", planted(), true)
		for _, c := range []*ec.Curve{ec.SM2, ec.P256} {
			judge(b, c.Name()+"-sign", signing(c, 1), false)
			judge(b, c.Name()+"-sign-batch", signing(c, field.LaneCount), false)
			judge(b, c.Name()+"-nonce", nonceProducts(c, 1), false)
			judge(b, c.Name()+"-nonce-batch", nonceProducts(c, len(status)), false)
		}
		judge(b, "inversion", Subject{slices.Clone[[]byte], func(d []byte) { check(ec.SM2.Prepare(out, d)) }}, false)
		judge(b, "SM2-decrypt", decryption(), false)
		judge(b, "SM2-decrypt-batch", sharedPoints(), false)
		for _, items := range []int{1, field.LaneCount} {
			suffix := map[bool]string{true: "-batch"}[items > 1]
			judge(b, "SM9-extract-signing"+suffix, extraction(sm9.ExtractSigning, sm9.SigningKeySize, items), false)
			judge(b, "SM9-extract-decryption"+suffix, extraction(sm9.ExtractDecryption, sm9.DecryptionKeySize, items), false)
		}
	})
}

func judge(b *testing.B, name string, subject Subject, leaks bool) {
	b.Run(name, func(b *testing.B) {
		var s Samples
		for b.Loop() {
			s.Measure(subject, 200)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(len(s[0])+len(s[1])), "samples")
		b.ReportMetric(s.T(), "t")
		if s.T() > Threshold != leaks {
			b.Errorf("t is %.1f after %d samples", s.T(), len(s[0])+len(s[1]))
		}
	})
}

var (
	out    = make([]byte, 4096)
	status = make([]batch.Status, 64)
	digest = make([]byte, 32)
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func all(key []byte) ec.Keys { return func(int) []byte { return key } }

// signing takes the secret as the prepared key. Its nonces are random in both classes.
func signing(c *ec.Curve, items int) Subject {
	return Subject{slices.Clone[[]byte], func(key []byte) {
		c.SignRange(batch.Fixed(out, ec.SignatureSize), all(key), batch.Shared(digest), 0, items)
	}}
}

// planted signs, with one more product of field elements for each leading byte of the key that is
// not zero: about 2% of the time.
func planted() Subject {
	sound := signing(ec.SM2, 1)
	return Subject{sound.Prepare, func(key []byte) {
		var x field.Element
		for _, b := range key[:8] {
			if b != 0 {
				field.SM2N.Mul(&x, &x, &x)
			}
		}
		sound.Run(key)
	}}
}

// nonceProducts takes the secret as the nonce k, and computes kG with a precomputed table, as signing does.
func nonceProducts(c *ec.Curve, items int) Subject {
	return Subject{slices.Clone[[]byte], func(k []byte) {
		c.MultRange(status, batch.Fixed(out, ec.PointSize), all(k), all(c.Parameters()[ec.PointSize:]), 0, items)
	}}
}

// decryption opens a fresh ciphertext under the secret.
func decryption() Subject {
	return Subject{func(d []byte) []byte {
		public, raw := make([]byte, ec.PointSize), make([]byte, scheme.Overhead+len(digest))
		check(ec.SM2.PublicKey(public, d))
		check(scheme.Encrypt(scheme.Lay(raw), public, digest))
		return slices.Concat(d, raw[1:])
	}, func(in []byte) {
		check(scheme.Decrypt(out[:len(digest)], in[:ec.ScalarSize], scheme.Split(in[ec.ScalarSize:])))
	}}
}

// sharedPoints is the part of a batch's decryption that differs from a single one.
func sharedPoints() Subject {
	const items = 2 * field.LaneCount
	points := batch.Fixed(make([]byte, items*ec.PointSize), ec.PointSize)
	ec.SM2.GenerateRange(batch.Fixed(out, ec.ScalarSize), points, 0, items)
	return Subject{slices.Clone[[]byte], func(d []byte) {
		ec.SM2.MultRange(status, batch.Fixed(out, ec.PointSize), all(d), points.At, 0, items)
	}}
}

// extraction takes the secret as the master key. With one identity, a fixed master key fixes every
// value that follows from it.
func extraction(op *sm9.Operation, keySize, items int) Subject {
	// The public point only says which group the keys lie in.
	public, identity := make([]byte, sm9.SigningKeySize+sm9.DecryptionKeySize-1-keySize), []byte(rand.Text())
	sm9.MasterPublic(public, fixedSecret[:])
	key := &sm9.Key{Domain: sm9.NewDomain(sm9.SigningHID, public)}
	job := &sm9.Job{
		Items: items, Keys: []*sm9.Key{key}, Status: status[:items],
		In: []batch.Column{batch.Shared(identity)}, Out: []batch.Column{batch.Fixed(out, keySize)},
	}
	return Subject{slices.Clone[[]byte], func(secret []byte) {
		key.Secret = secret
		if check(op.Run(job, sm9.OnThisThread)); status[0] != batch.OK || out[0] != sm9.Uncompressed {
			panic("no key was extracted")
		}
	}}
}
