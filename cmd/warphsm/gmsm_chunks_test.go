package main

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"slices"

	"github.com/emmansun/gmsm/sm4"
)

func (p peer) block(kind, name string) cipher.Block {
	newCipher := map[string]func([]byte) (cipher.Block, error){"sm4": sm4.NewCipher, "aes": aes.NewCipher}[kind]
	return checked(newCipher(p.hex(name)))
}

// These readers follow the manual's descriptions of the formats.
func init() {
	gmsmVerbs["open-chunks"] = func(p peer, a []string) { // CIPHER KEY FILE; writes opened
		gcm, file := checked(cipher.NewGCM(p.block(a[0], a[1]))), p.read(a[2])
		var plain []byte
		for number, chunk := range slices.Collect(slices.Chunk(file[20:], 1<<20+16)) {
			nonce := slices.Clone(file[8:20])
			nonce[11] ^= byte(number)
			plain = checked(gcm.Open(plain, nonce, chunk, slices.Concat([]byte("WarpHSM\x01"), file[8:20])))
		}
		p.write("opened", plain)
	}
	gmsmVerbs["open-line"] = func(p peer, a []string) { // CIPHER KEY LINE
		line := p.hex(a[2])
		fmt.Fprintf(p.Stdout(), "%s\n", checked(checked(cipher.NewGCM(p.block(a[0], a[1]))).Open(nil, line[:12], line[12:], nil)))
	}
}
