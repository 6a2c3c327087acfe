package sm9

import (
	"crypto/rand"
	"encoding/hex"
	"sync"
	"unique"

	"github.com/warphsm/warphsm/internal/comb"
	"github.com/warphsm/warphsm/internal/field"
	"github.com/warphsm/warphsm/mechanisms/sm9/bn"
)

// maxMasters bounds the cache, in which a master key's tables take up to 1.4 MB.
const maxMasters = 16

// The generators of GB/T 38635.1, annex A.
var (
	generator1 = fromHex("93de051d62bf718ff5ed0704487d01d6e1e4086909dc3280e8c4e4817c66dddd" +
		"21fe8dda4f21e607631065125c395bbc1c1c00cbfa6024350c464cd70a3ea616")
	generator2 = fromHex("85aef3d078640c98597b6027b441a01ff1dd2c190f5e93c454806c11d8806141" +
		"3722755292130b08d2aab97fd34ec120ee265948d19c17abf9b7213baf82d65b" +
		"17509b092e845c1266ba0d262cbee6ed0736a96fa347c8bd856dc76b84ebeb96" +
		"a7cf28d519be3da65f3170153d278ff247efba98a71a08116215bba5c999a7c7")

	generator1Table = sync.OnceValue(func() *bn.G1Table { return &bn.G1Table{Base: pointG1[field.Element](generator1)} })
	generator2Table = sync.OnceValue(func() *bn.G2Table { return &bn.G2Table{Base: pointG2[field.Element](generator2)} })
)

func fromHex(text string) []byte {
	b, err := hex.DecodeString(text)
	if err != nil {
		panic(err)
	}
	return b
}

// pointG1 and pointG2 put a public point, known to be good, into every lane.
func pointG1[E field.Value](point []byte) *bn.G1[E] {
	var p bn.G1[E]
	bn.DecodeG1(&p, bn.Items{point})
	return &p
}

func pointG2[E field.Value](point []byte) *bn.G2[E] {
	var q bn.G2[E]
	bn.DecodeG2(&q, bn.Items{point})
	return &q
}

// GenerateMaster draws a master secret.
func GenerateMaster(secret []byte) {
	defer deepStack(pointStack)()
	var wide [bn.WideSize]byte
	var k field.Element
	_, _ = rand.Read(wide[:])
	bn.ReduceWide(&k, wide[:])
	field.SM9N.Encode(secret, &k)
	field.Wipe(&wide)
	field.Wipe(&k)
}

// MasterPublic writes the public point of a master secret: in G2 if point has that size, as for
// signing, and otherwise in G1. It returns false unless the secret is 32 bytes within [1, N-1].
func MasterPublic(point, secret []byte) bool {
	defer deepStack(pointStack)()
	var k bn.Scalars
	defer field.Wipe(&k)
	if len(secret) != MasterSecretSize || !field.SM9N.Decode(&k[0], secret) || field.IsZero(&k[0]) {
		return false
	}
	mulGenerator[field.Element](bn.Items{point}, &k)
	return true
}

// ValidPoint reports whether point, which may be a secret, lies in G1 or, if it is that long, in G2.
func ValidPoint(point []byte) bool {
	defer deepStack(pointStack)()
	return bn.InG1(point) || bn.InG2(point)
}

// mulGenerator writes multiples of the generator of the group that has points of that size.
func mulGenerator[E field.Value](points bn.Items, k *bn.Scalars) {
	if len(points[0]) == bn.G1Size {
		var p bn.Projective[E]
		bn.MulFixedG1(&p, generator1Table(), k)
		bn.EncodeG1(points, &p)
		return
	}
	var q bn.Projective[bn.Fp2[E]]
	bn.MulFixedG2(&q, generator2Table(), k)
	bn.EncodeG2(points, &q)
}

// A Domain names a master public key with its hid. Domains compare with ==.
type Domain struct{ name unique.Handle[string] }

// NewDomain takes a point that ValidPoint has accepted.
func NewDomain(hid byte, masterPublic []byte) Domain {
	return Domain{unique.Make(string(append([]byte{hid}, masterPublic...)))}
}

// HID returns the domain's hid.
func (d Domain) HID() byte { return d.name.Value()[0] }

// A master is what has been worked out from a domain. None of it is secret.
type master struct {
	domain Domain
	point  []byte
	// g is the pairing of the public key with the other group's generator.
	g      func() []byte
	gTable func() *bn.GTTable
	// pointTable is only for a point in G1.
	pointTable func() *bn.G1Table
	uses       comb.Uses
}

var masters struct {
	byDomain sync.Map
	sync.Mutex
	// ring holds the cached domains; the oldest makes room.
	ring [maxMasters]Domain
	next int
}

func (d Domain) master() *master {
	if m, known := masters.byDomain.Load(d); known {
		return m.(*master)
	}
	masters.Lock()
	defer masters.Unlock()
	m, known := masters.byDomain.LoadOrStore(d, newMaster(d))
	if !known {
		masters.byDomain.Delete(masters.ring[masters.next])
		masters.ring[masters.next], masters.next = d, (masters.next+1)%maxMasters
	}
	return m.(*master)
}

func newMaster(d Domain) *master {
	m := &master{domain: d, point: []byte(d.name.Value()[1:])}
	m.g = sync.OnceValue(func() []byte {
		p, q := m.point, generator2
		if len(p) == bn.G2Size {
			p, q = generator1, p
		}
		var g bn.GT[field.Element]
		bn.Pair(&g, pointG1[field.Element](p), pointG2[field.Element](q))
		encoded := make([]byte, bn.GTSize)
		bn.EncodeGT(bn.Items{encoded}, &g)
		return encoded
	})
	m.gTable = sync.OnceValue(func() *bn.GTTable {
		var g bn.GT[field.Element]
		bn.DecodeGT(&g, bn.Items{m.g()})
		return &bn.GTTable{Base: &g}
	})
	m.pointTable = sync.OnceValue(func() *bn.G1Table { return &bn.G1Table{Base: pointG1[field.Element](m.point)} })
	return m
}

// powerG sets w to g^r.
func powerG[E field.Value](w *bn.GT[E], m *master, r *bn.Scalars) {
	if m.uses.Reach(comb.MasterOnCPU) {
		bn.PowerFixed(w, m.gTable(), r)
		return
	}
	bn.DecodeGT(w, bn.Items{m.g()})
	bn.Power(w, w, r)
}

// mulIdentity writes [r]Q for the identities whose H1 is h, as [r·h]P1 + [r]Ppub, which needs no
// table for Q. It returns the lanes where Q is the point at infinity: those whose t1 is zero.
func mulIdentity[E field.Value](points bn.Items, m *master, h, r *bn.Scalars) (unusable field.Mask) {
	var rh bn.Scalars
	for lane := range points {
		field.SM9NMul(&rh[lane], &r[lane], &h[lane])
	}
	var sum, part bn.Projective[E]
	bn.MulFixedG1(&sum, generator1Table(), &rh)
	if m.uses.Reach(comb.MasterOnCPU) {
		bn.MulFixedG1(&part, m.pointTable(), r)
	} else {
		bn.MulG1(&part, pointG1[E](m.point), r)
	}
	bn.G1Add(&sum, &sum, &part)
	bn.EncodeG1(points, &sum)
	return field.Over[E](field.SM9P).IsZero(&sum.Z)
}

// identityPoint returns Q = [H1(identity‖hid)]P2 + Ppub for a signing master key, as zeros if it is
// the point at infinity.
func (m *master) identityPoint(identity []byte) []byte {
	var h bn.Scalars
	var sum bn.Projective[bn.Fp2[one]]
	hashToRange(&h[0], []byte{prefixH1}, identity, []byte{m.domain.HID()})
	bn.MulFixedG2(&sum, generator2Table(), &h)
	bn.G2AddMixed(&sum, &sum, pointG2[one](m.point))
	point := make([]byte, bn.G2Size)
	bn.EncodeG2(bn.Items{point}, &sum)
	return point
}
