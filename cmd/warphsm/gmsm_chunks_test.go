package main

import (
	"crypto/cipher"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/sm4"
)

func (p peer) sm4(name string) cipher.Block {
	return checked(sm4.NewCipher(checked(hex.DecodeString(strings.TrimSpace(p.ReadFile(name))))))
}

// This reader follows the manual's description of the format.
func init() {
	gmsmVerbs["open-chunks"] = func(p peer, a []string) { // KEY FILE; writes opened
		gcm, file := checked(cipher.NewGCM(p.sm4(a[0]))), p.read(a[1])
		var plain []byte
		for number, chunk := range slices.Collect(slices.Chunk(file[20:], 1<<20+16)) {
			nonce := slices.Clone(file[8:20])
			nonce[11] ^= byte(number)
			plain = checked(gcm.Open(plain, nonce, chunk, slices.Concat([]byte("WarpHSM\x01"), file[8:20])))
		}
		p.write("opened", plain)
	}
}
