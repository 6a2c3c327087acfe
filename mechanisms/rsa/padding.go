package rsa

import (
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

// mask adds MGF1 of a seed to data (RFC 8017, B.2.1).
func mask(h *mechanisms.Hash, data, seed []byte) {
	for counter := make([]byte, 4); len(data) > 0; counter[3]++ { // no key takes 256 blocks
		d := h.Start()
		_, _ = d.Update(nil, seed)
		data = data[subtle.XORBytes(data, data, d.Sum(counter)):]
		d.End()
	}
}

func digestOf(h *mechanisms.Hash, parts ...[]byte) []byte {
	state := h.New()
	for _, part := range parts {
		state.Write(part)
	}
	return state.Sum(nil)
}

// findHashes returns the two hashes that a parameter of PSS or OAEP names.
func findHashes(id ck.Mechanism, mgf uint64) (message, mask *mechanisms.Hash, err error) {
	if message, err = mechanisms.FindHash(sha.All, func(h *mechanisms.Hash) bool { return h.ID == id }); err == nil {
		mask, err = mechanisms.FindHash(sha.All, func(h *mechanisms.Hash) bool { return h.MGF == mgf })
	}
	return message, mask, err
}
