package eddsa

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/eddsa/edwards"
)

// keyFrom returns a key that no token holds, for signing and for verifying.
func keyFrom(seed []byte) *mechanisms.Key {
	public := Ed25519.public(seed)
	parsed := &parsedKey{Ed25519, public, slices.Concat(seed, public)}
	key := &mechanisms.Key{Parsed: parsed, Scratch: make([]byte, edwards.SecretSize)}
	edwards.Expand(key.Scratch, parsed.pair)
	return key
}

// selfTest has the card sign the second example of RFC 8032, 7.1, accept that, and refuse an altered one.
func selfTest(run gpu.Runner) error {
	const items = 2
	seed, _ := hex.DecodeString("4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb")
	want, _ := hex.DecodeString("92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da" +
		"085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00")
	keys, messages, signatures := []*mechanisms.Key{keyFrom(seed)}, batch.Shared([]byte{0x72}), batch.Blank(items, len(want))
	status := make([]batch.Status, items)
	if err := run(signing(&mechanisms.Batch{Items: items, Keys: keys, In: []batch.Column{messages}, Out: []batch.Column{signatures}, Status: status})); err != nil {
		return err
	}
	if !bytes.Equal(signatures.Data, bytes.Repeat(want, items)) {
		return errors.New("its signatures are wrong")
	}
	signatures.At(1)[40] ^= 1
	if err := run(verifying(&mechanisms.Batch{Items: items, Keys: keys, In: []batch.Column{messages, signatures}, Status: status})); err != nil {
		return err
	}
	if !bytes.Equal(status, []batch.Status{batch.OK, batch.Rejected}) {
		return errors.New("its verdicts are wrong")
	}
	return nil
}
