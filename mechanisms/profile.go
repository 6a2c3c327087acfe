package mechanisms

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warphsm/warphsm/ck"
)

// A Profile gives another vendor's numbers for our mechanisms and key types. Our numbers stay
// valid, except where the vendor uses one for something else. The zero Profile changes nothing.
type Profile struct {
	Mechanisms Aliases[ck.Mechanism]
	KeyTypes   Aliases[ck.KeyType]
}

// Aliases maps a vendor's numbers to ours.
type Aliases[T ~uint64] map[T]T

// notOffered stands for a vendor's mechanism that we lack, so that ours of that number never runs
// in its place.
const notOffered = ck.Mechanism(ck.Unavailable)

var profiles = map[string]Profile{
	// xipki's PKCS#11 wrapper records that TASS devices give and take SM2 signatures as DER.
	"tass": {
		KeyTypes: Aliases[ck.KeyType]{0x80000002: ck.KeySM4},
		Mechanisms: Aliases[ck.Mechanism]{
			0x80008000: ck.SM2DER,
			0x80008100: ck.SM2SM3DER,
			0x80008300: notOffered, // SM2 over SHA-1
			0x80000005: ck.SM3,
			0x8000010A: notOffered, // an SM4 MAC
			0x8000010C: ck.SM4CBCPad,
		},
	},
	"koal": {
		KeyTypes: Aliases[ck.KeyType]{0x80000002: ck.KeySM4},
		Mechanisms: Aliases[ck.Mechanism]{
			0x80008104: ck.SM2,
			0x80008100: ck.SM2SM3,
			0x80000005: ck.SM3,
			0x8000010A: notOffered, // an SM4 MAC
			0x8000010C: ck.SM4CBCPad,
			0x8000010F: ck.SM4GCM,
		},
	},
}

// LookupProfile returns the profile with that name.
func LookupProfile(name string) (Profile, error) {
	p, ok := profiles[name]
	if !ok {
		return p, fmt.Errorf("there is no vendor profile %q; there are %v", name, slices.Sorted(maps.Keys(profiles)))
	}
	return p, nil
}

// Ours returns our number for one that a client sent.
func (a Aliases[T]) Ours(theirs T) T {
	if ours, ok := a[theirs]; ok {
		return ours
	}
	return theirs
}

// Theirs returns the number to show a client for one of ours.
func (a Aliases[T]) Theirs(ours T) T {
	for theirs, to := range a {
		if to == ours && to != T(notOffered) {
			return theirs
		}
	}
	return ours
}

// List returns the mechanism numbers that a client can use under the profile, in order.
func (p Profile) List() []ck.Mechanism {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(registry)), maps.Keys(p.Mechanisms))
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ck.Mechanism) bool { return p.Mechanisms.Ours(id) == notOffered })
}
