package ec

import (
	"bytes"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/internal/field"
)

// A Chain is one of the signatures that blockchains make on secp256k1. Unlike ECDSA's, they depend on
// the y of the nonce's point. A secret is d‖x‖y, and a public key x‖y or, for BIP-340, x alone.
type Chain struct {
	*engine[field.Element]
	rules chainRules
	// Size is the length of a signature.
	Size int
}

// The chains' signatures.
var (
	Recoverable = &Chain{secp256k1, recoverable{ecdsaScheme[field.Element]{curve.Secp256k1.N}}, SignatureSize + 1}
	BIP340      = &Chain{secp256k1, schnorr{curve.Secp256k1}, SignatureSize}

	secp256k1, _ = Secp256k1.engine.(*engine[field.Element])
)

// ChainSecretSize is the length of a Chain's secret.
const ChainSecretSize = ScalarSize + PointSize

// A noncePoint is kG: its plain x, and the lowest bit of its y.
type noncePoint struct {
	x   field.Element
	odd uint64
}

// chainRules are the arithmetic by which the chains' signatures differ. A public key is x‖y.
type chainRules interface {
	// digest returns what feeds the nonce, and the e that sign gets.
	digest(message []byte) [ScalarSize]byte
	prepareNonces(k, scratch []field.Element)
	// write signs, or reports that the nonce must be drawn again.
	write(signature []byte, t *signing[field.Element], k *field.Element, r noncePoint, public, message []byte) bool
	// read fills t for verifiers, and reports whether the signature's numbers are within their ranges.
	read(t *signing[field.Element], signature, public, message []byte) bool
	verifiers(u, v []field.Element, items []signing[field.Element], scratch []field.Element)
	// holds reports whether the signature names this point.
	holds(signature []byte, r noncePoint) bool
}

func (c *Chain) pointOf(p *curve.Affine[field.Element]) (r noncePoint) {
	c.group.P.ToPlain(&r.x, &p.Y)
	r.odd = r.x[0] & 1
	c.group.P.ToPlain(&r.x, &p.X)
	return r
}

// SignRange signs each item with a hedged nonce.
func (c *Chain) SignRange(signatures batch.Column, secrets Keys, messages batch.Column, from, to int) {
	c.signRange(noescape(signatures), noescape(secrets), noescape(messages), nil, from, to)
}

// SignWith signs with a given k from 1 to n-1, to check a card or a worked example. Never use a k twice.
func (c *Chain) SignWith(signature, secret, message, k []byte) {
	c.signRange(batch.Shared(noescape(signature)), noescape(func(int) []byte { return secret }), batch.Shared(noescape(message)), noescape(k), 0, 1)
}

func (c *Chain) signRange(signatures batch.Column, secrets Keys, messages batch.Column, k []byte, from, to int) {
	c.inChunks(from, to, func(w *chunk[field.Element], from, n int) {
		items := w.items[:n]
		for i := range items {
			field.SetBytes(&items[i].secret, secrets(from+i))
			c.readDigest(&items[i].e, new(c.rules.digest(messages.At(from + i)))[:])
		}
		if k == nil {
			c.drawNonces(w, items)
		} else {
			field.SetBytes(&w.k[0], k)
		}
		c.group.Evaluate(w.result[:n], &curve.Sum[field.Element]{Base: w.k[:n]})
		c.rules.prepareNonces(w.k[:n], w.scratch[:n])
		for i := range items {
			at := from + i
			if !c.rules.write(signatures.At(at), &items[i], &w.k[i], c.pointOf(&w.result[i]), secrets(at)[ScalarSize:], messages.At(at)) {
				c.signRange(signatures, secrets, messages, nil, at, at+1)
			}
		}
	})
}

// VerifyRange sets status[i] to OK, to Rejected, or to Malformed for a public key off the curve.
func (c *Chain) VerifyRange(status []batch.Status, publics Keys, messages, signatures batch.Column, from, to int) {
	status, publics, messages, signatures = noescape(status), noescape(publics), noescape(messages), noescape(signatures)
	c.inChunks(from, to, func(w *chunk[field.Element], from, n int) {
		status, items, points := status[from:from+n], w.items[:n], c.wholePoints(w, publics, from, n)
		for i := range items {
			if status[i] = batch.OK; !c.rules.read(&items[i], signatures.At(from+i), points.At(i), messages.At(from+i)) {
				status[i], items[i] = batch.Rejected, signing[field.Element]{e: field.Element{standIn}, r: field.Element{2}, s: field.Element{standIn}}
			}
		}
		sum := c.sumUnder(w, status, noescape(points.At), 0)
		c.rules.verifiers(sum.Base, sum.Scalars, items, w.scratch[:n])
		c.group.Evaluate(w.result[:n], &sum)
		for i := range items {
			if curve.IsInfinity(&w.result[i]) || !c.rules.holds(signatures.At(from+i), c.pointOf(&w.result[i])) {
				status[i] = max(status[i], batch.Rejected)
			}
		}
	})
}

// wholePoints returns n keys as x‖y.
func (c *Chain) wholePoints(w *chunk[field.Element], publics Keys, from, n int) batch.Column {
	points := batch.Fixed(w.lifted[:n*PointSize], PointSize)
	for i := range n {
		if public := publics(from + i); i > 0 && bytes.HasPrefix(points.At(i-1), public) {
			copy(points.At(i), points.At(i-1))
		} else {
			c.Lift(points.At(i), public)
		}
	}
	return points
}

// Lift copies a public key, and gives one that is only an x a y. That is off the curve if x has none.
func (c *Chain) Lift(point, public []byte) {
	if copy(point, public) < PointSize {
		c.group.Lift(point[ScalarSize:], public)
	}
}

// negateIf negates x if the bit is 1, in constant time.
func negateIf(n *field.Modulus[field.Element], x *field.Element, bit uint64) {
	var negated field.Element
	defer field.Wipe(&negated)
	n.Neg(&negated, x)
	for i := range x {
		x[i] ^= (x[i] ^ negated[i]) & -bit
	}
}
