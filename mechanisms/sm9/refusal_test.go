package sm9

import (
	"bytes"
	"math/big"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

var (
	prime = new(big.Int).SetBytes(fromHex("b640000002a3a6f1d603ab4ff58ec74521f2934b1a7aeedbe56f9b27e351457d"))
	order = new(big.Int).SetBytes(fromHex("b640000002a3a6f1d603ab4ff58ec74449f2934b18ea8beee56ee19cd69ecf25"))
)

func encoded(numbers ...*big.Int) []byte {
	return slices.Concat(each(numbers, func(x *big.Int) []byte { return x.FillBytes(make([]byte, 32)) })...)
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1
	return data
}

func replaced(data []byte, at int, with []byte) []byte {
	data = bytes.Clone(data)
	copy(data[at:], with)
	return data
}

// badPoints returns one off the curve, the point at infinity, and a good one with p added to its y.
func badPoints() [][]byte {
	y := new(big.Int).SetBytes(generator1[32:])
	return row(flipped(generator1, 63), make([]byte, PointSize), replaced(generator1, 32, encoded(y.Add(y, prime))))
}

// cases is a column with a good item on each side of each bad one.
type cases struct {
	items [][]byte
	want  failures
}

func around(good []byte) *cases { return &cases{row(good), failures{}} }

func (c *cases) add(status batch.Status, bad ...[]byte) *cases {
	for _, item := range bad {
		c.want[len(c.items)] = status
		c.items = append(c.items, item, c.items[0])
	}
	return c
}

func (c *cases) addBadPoints(at int) *cases {
	return c.add(batch.Malformed, each(badPoints(), func(point []byte) []byte { return replaced(c.items[0], at, point) })...)
}

// beside returns a column of one value.
func (c *cases) beside(item []byte) [][]byte { return slices.Repeat(row(item), len(c.items)) }

func refusesSignatures(w *world) {
	identity, message := []byte("Alice"), []byte("message")
	good := w.gmsmSign(identity, message)
	c := around(good).addBadPoints(33).
		add(batch.Malformed, replaced(good, 0, make([]byte, 32)), replaced(good, 0, encoded(order)), flipped(good, 32)).
		add(batch.Rejected, flipped(good, 31), replaced(good, 33, generator1), w.gmsmSign([]byte("alice"), message))
	for _, w.eager = range []bool{false, true} {
		w.do(Verify.Run, w.job(only(w.signPublic), c.beside(identity), c.beside(message), c.items), c.want)
	}
	otherHID := &Key{Domain: NewDomain(ExchangeHID, w.signing.PublicKey().Bytes()[1:])}
	w.do(Verify.Run, w.job([]*Key{otherHID, w.signPublic}, row(identity, identity), row(message, message), row(good, good)), failures{0: batch.Rejected})
}

func refusesCiphertexts(w *world) {
	bob, message := w.recipient([]byte("Bob")), w.bytes(40)
	otherHID := &Key{Domain: NewDomain(4, w.encryption.PublicKey().Bytes()[1:])}
	for _, mode := range []Mode{0, CBC} {
		job := w.job([]*Key{w.encPublic, w.encPublic, otherHID, w.encPublic},
			row(bob.Identity, []byte("bob"), bob.Identity, bob.Identity), row(message, message, message, nil))
		sent := w.encrypt(mode, job, failures{3: batch.Malformed})
		good := sent[0]
		c := around(good).addBadPoints(0).add(batch.Malformed, good[:Overhead], good[:10], nil).
			add(batch.Rejected, sent[1], sent[2], flipped(good, PointSize), flipped(good, Overhead-1), flipped(good, len(good)-1))
		w.same("plaintext", 2, w.decrypt(mode, w.job(only(bob), c.items), c.want)[2], message)
	}
	c := around(generator1).addBadPoints(0)
	w.do(Decapsulate.Run, w.job(only(bob), c.items).widths(16), c.want)
}

func refusesExchanges(w *world) {
	alice, peer, ticket := w.recipient([]byte("Alice")), []byte("Bob"), w.bytes(TicketSize)
	finish := func(c *cases, messages, given [][]byte) [][][]byte {
		job := w.job(only(alice), c.beside(peer), c.beside(ticket), messages, given)
		return w.do(ExchangeFinish.Run, job.widths(16, ConfirmationSize, ConfirmationSize), c.want)
	}
	c := around(generator1).addBadPoints(0)
	out := finish(c, c.items, c.beside(nil))
	c = around(out[2][0]).add(batch.Rejected, flipped(out[2][0], 31), out[1][0]).add(batch.Malformed, out[2][0][:31])
	finish(c, c.beside(generator1), c.items)
}

// withIdentities runs each operation that takes identities, under those master keys.
func (w *world) withIdentities(signing, encryption *Key, c *cases) {
	user := func(op *Operation, master *Key, size int) []*Key {
		key := w.do(op.Run, w.job(only(master), c.items).widths(size), c.want)[0][0]
		return only(&Key{Domain: master.Domain, Secret: key[1:], Identity: c.items[0]})
	}
	signer, recipient := user(ExtractSigning, signing, SigningKeySize), user(ExtractDecryption, encryption, DecryptionKeySize)
	signatures := w.do(Sign.Run, w.job(signer, c.items).widths(SignatureSize), nil)[0]
	w.do(Verify.Run, w.job(only(&Key{Domain: signing.Domain}), c.items, c.items, signatures), c.want)
	w.eager = true
	bad := row(c.items[1], c.items[1])
	w.do(Verify.Run, w.job(only(&Key{Domain: signing.Domain}), bad, bad, signatures[:2]), failures{0: c.want[1], 1: c.want[1]})
	w.do(Encapsulate.Run, w.job(only(&Key{Domain: encryption.Domain}), c.items).widths(PointSize, 16), c.want)
	tickets := w.do(ExchangeStart.Run, w.job(recipient, c.items).widths(PointSize, TicketSize), c.want)[1]
	job := w.job(recipient, c.items, tickets, c.beside(generator1), c.beside(nil))
	w.do(ExchangeFinish.Run, job.widths(16, ConfirmationSize, ConfirmationSize), c.want)
}

func refusesIdentities(w *world) {
	w.withIdentities(w.signMaster, w.encMaster, around([]byte("good")).add(batch.Malformed, nil, w.bytes(MaxIdentitySize+1)))
}

func reportsZeroT1(w *world) {
	unlucky := []byte("unlucky")
	w.withIdentities(masterWhose(ExtractSigning, unlucky, nil), masterWhose(ExtractDecryption, unlucky, nil), around([]byte("lucky")).add(batch.KeyUnusable, unlucky))
}

// outsideG2 returns a point of the twist y² = x³ + 5u. Its x lies in the prime field.
func outsideG2() []byte {
	mod := func(x *big.Int) *big.Int { return x.Mod(x, prime) }
	mul := func(a, b *big.Int) *big.Int { return mod(new(big.Int).Mul(a, b)) }
	inverse := func(a *big.Int) *big.Int { return new(big.Int).ModInverse(a, prime) }
	for x, two := big.NewInt(1), big.NewInt(2); ; x.Add(x, two) {
		// With y = a + bu, 2ab = 5 and a² - 2b² = x³, so a² = (x³ + √(x⁶ + 50))/2.
		cube := mul(x, mul(x, x))
		root := new(big.Int).ModSqrt(mod(new(big.Int).Add(mul(cube, cube), big.NewInt(50))), prime)
		if root == nil {
			continue
		}
		if a := new(big.Int).ModSqrt(mul(root.Add(root, cube), inverse(two)), prime); a != nil {
			return encoded(new(big.Int), x, mul(big.NewInt(5), inverse(mul(two, a))), a)
		}
	}
}

func TestValidPoint(t *testing.T) {
	outside := outsideG2()
	var excess bn.Fp2[one]
	if bn.G2Excess(&excess, pointG2[one](outside)); excess != (bn.Fp2[one]{}) {
		t.Fatal("the point outside the subgroup is not on the twist")
	}
	for _, point := range append(badPoints(), outside, flipped(generator2, 127), make([]byte, bn.G2Size), generator1[1:], nil) {
		if ValidPoint(point) {
			t.Errorf("%x is accepted", point)
		}
	}
	if !ValidPoint(generator1) || !ValidPoint(generator2) {
		t.Error("a generator is refused")
	}
}

func TestMasterSecretsOutOfRange(t *testing.T) {
	for _, secret := range row(make([]byte, 32), encoded(order), bytes.Repeat([]byte{0xff}, 32), []byte{1}) {
		if MasterPublic(make([]byte, bn.G1Size), secret) {
			t.Errorf("%x is accepted", secret)
		}
	}
}
