package catalog_test

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func TestTheTwinOfEdDSAIsPureEd25519(t *testing.T) {
	twin, key := mech(ck.EdDSA.Twin()), generated(ck.ECEdwardsKeyPairGen, curveNamed(1, 3, 101, 112))
	stream, private := []byte("\x03\x00\x00\x00abc\x00\x00\x00\x00"), ed25519.NewKeyFromSeed(key.private.Value)
	signatures := append(ed25519.Sign(private, []byte("abc")), ed25519.Sign(private, nil)...)
	for _, param := range [][]byte{nil, ck.Flatten(&ck.EdDSAParams{})} {
		wantBytes(t, "the twin", must(twin.Run(mechanisms.Sign, key.private, param, stream)), signatures)
		must(0, verify(twin.ID, key.public, param, stream, signatures))
	}
	wantCode(t, "a signature twice", verify(twin.ID, key.public, nil, stream, bytes.Repeat(signatures[:64], 2)), ck.SignatureInvalid)
	for name, p := range map[string]*ck.EdDSAParams{"a context": {Context: []byte("c")}, "prehashing": {Prehash: true}} {
		_, err := twin.Run(mechanisms.Sign, key.private, ck.Flatten(p), stream)
		wantCode(t, name, err, ck.MechanismParamInvalid)
	}
	for arc, want := range map[int]ck.Error{113: ck.KeySizeRange, 110: ck.KeyTypeInconsistent} {
		_, err := twin.Run(mechanisms.Sign, generated(ck.ECEdwardsKeyPairGen, curveNamed(1, 3, 101, arc)).private, nil, stream)
		wantCode(t, "another curve", err, want)
	}
}
