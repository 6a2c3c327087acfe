package module

import (
	"maps"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A vendorProfile gives another vendor's numbers for our mechanisms and key types. Our numbers stay
// valid, except where the vendor uses one for something else. The zero value changes nothing.
type vendorProfile struct {
	Mechanisms aliases[ck.Mechanism]
	KeyTypes   aliases[ck.KeyType]
}

// aliases maps a vendor's numbers to ours.
type aliases[T ~uint64] map[T]T

// notOffered stands for a vendor's mechanism that we lack, so that ours of that number never runs
// in its place.
const notOffered = ck.Mechanism(ck.Unavailable)

var profiles = map[string]vendorProfile{
	// xipki's PKCS#11 wrapper records that TASS devices give and take SM2 signatures as DER.
	"tass": {
		KeyTypes: aliases[ck.KeyType]{0x80000002: ck.KeySM4},
		Mechanisms: aliases[ck.Mechanism]{
			0x80008000: ck.SM2DER,
			0x80008100: ck.SM2SM3DER,
			0x80008300: notOffered, // SM2 over SHA-1
			0x80000005: ck.SM3,
			0x8000010A: notOffered, // an SM4 MAC
			0x8000010C: ck.SM4CBCPad,
		},
	},
	"koal": {
		KeyTypes: aliases[ck.KeyType]{0x80000002: ck.KeySM4},
		Mechanisms: aliases[ck.Mechanism]{
			0x80008104: ck.SM2,
			0x80008100: ck.SM2SM3,
			0x80000005: ck.SM3,
			0x8000010A: notOffered, // an SM4 MAC
			0x8000010C: ck.SM4CBCPad,
			0x8000010F: ck.SM4GCM,
		},
	},
}

// Ours returns our number for one that a client sent.
func (a aliases[T]) Ours(theirs T) T {
	if ours, ok := a[theirs]; ok {
		return ours
	}
	return theirs
}

// Theirs returns the number to show a client for one of ours.
func (a aliases[T]) Theirs(ours T) T {
	for theirs, to := range a {
		if to == ours && to != T(notOffered) {
			return theirs
		}
	}
	return ours
}

// list returns the mechanism numbers that a client can use under the profile, in order.
func (p vendorProfile) list() []ck.Mechanism {
	ids := slices.Collect(maps.Keys(p.Mechanisms))
	for _, m := range catalog.All.Mechanisms() {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ck.Mechanism) bool { return p.Mechanisms.Ours(id) == notOffered })
}
