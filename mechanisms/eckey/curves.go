// Package eckey describes keys on the named Weierstrass curves, and the signatures that SM2 and ECDSA
// make with them.
package eckey

import (
	"crypto/elliptic"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/weierstrass"
)

// The curves that other code names.
var (
	SM2       = ours(&Curve{Name: "sm2", Type: ck.KeySM2, Messages: ck.SM2SM3}, ecbatch.SM2, 0x100, 1, 2, 156, 10197, 1, 301)
	P256      = ours(&Curve{Name: "p256", Type: ck.KeyEC, Messages: ck.ECDSASHA256}, ecbatch.P256, 0x200, 1, 2, 840, 10045, 3, 1, 7)
	Secp256k1 = ours(&Curve{Name: "secp256k1", Type: ck.KeyEC, Messages: ck.ECDSASHA256}, ecbatch.Secp256k1, 0x220, 1, 3, 132, 0, 10)
)

// Curves is the one list of them. The key types, the batches, the readers of key files, the command
// and its benchmarks all follow it.
var Curves = []*Curve{
	SM2, P256,
	ours(&Curve{Name: "p384", Type: ck.KeyEC, Messages: ck.ECDSASHA384}, ecbatch.P384, 0x210, 1, 3, 132, 0, 34),
	portable("p521", ck.ECDSASHA512, weierstrass.NIST(elliptic.P521()), 1, 3, 132, 0, 35),
	Secp256k1,
	portable("p192", ck.ECDSASHA256, weierstrass.P192, 1, 2, 840, 10045, 3, 1, 1),
	portable("p224", ck.ECDSASHA224, weierstrass.NIST(elliptic.P224()), 1, 3, 132, 0, 33),
	portable("brainpoolp224r1", ck.ECDSASHA224, weierstrass.BrainpoolP224r1, 1, 3, 36, 3, 3, 2, 8, 1, 1, 5),
	portable("brainpoolp256r1", ck.ECDSASHA256, weierstrass.BrainpoolP256r1, 1, 3, 36, 3, 3, 2, 8, 1, 1, 7),
	portable("brainpoolp320r1", ck.ECDSASHA384, weierstrass.BrainpoolP320r1, 1, 3, 36, 3, 3, 2, 8, 1, 1, 9),
	portable("brainpoolp384r1", ck.ECDSASHA384, weierstrass.BrainpoolP384r1, 1, 3, 36, 3, 3, 2, 8, 1, 1, 11),
	portable("brainpoolp512r1", ck.ECDSASHA512, weierstrass.BrainpoolP512r1, 1, 3, 36, 3, 3, 2, 8, 1, 1, 13),
}

// ours completes a curve that the generator writes. The numbers of its batches start at firstBatch.
func ours(c *Curve, own *ecbatch.Curve, firstBatch uint32, oid ...int) *Curve {
	c.Own, c.firstBatch = own, firstBatch
	return c.identified(own.Size(), oid)
}

// portable describes a curve that the generator does not write, and that has no batches.
func portable(name string, messages ck.Mechanism, numbers *weierstrass.Numbers, oid ...int) *Curve {
	c := &Curve{Name: name, Type: ck.KeyEC, Messages: messages, numbers: numbers}
	c.portable = sync.OnceValue(func() weierstrass.Curve { return weierstrass.New(numbers) })
	return c.identified(numbers.Size(), oid)
}
