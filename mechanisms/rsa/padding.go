package rsa

import (
	"crypto/subtle"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/sha"
)

// counters are those of MGF1, of which no key takes more. One that is allocated while erasing costs more than a hash.
var counters = func() (all [256][4]byte) {
	for i := range all {
		all[i][3] = byte(i)
	}
	return all
}()

// mask adds MGF1 of a seed to data (RFC 8017, B.2.1).
func mask(h *mechanisms.Hash, data, seed []byte) {
	for block := 0; len(data) > 0; block++ {
		d := h.Start()
		_, _ = d.Update(nil, seed)
		data = data[subtle.XORBytes(data, data, d.Sum(counters[block][:])):]
		d.End()
	}
}

// findHashes returns the two hashes that a parameter of PSS or OAEP names.
func findHashes(id ck.Mechanism, mgf uint64) (message, mask *mechanisms.Hash, err error) {
	if message, err = mechanisms.FindHash(sha.All, func(h *mechanisms.Hash) bool { return h.ID == id }); err == nil {
		mask, err = mechanisms.FindHash(sha.All, func(h *mechanisms.Hash) bool { return h.MGF == mgf })
	}
	return message, mask, err
}
