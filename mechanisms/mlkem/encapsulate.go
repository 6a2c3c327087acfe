package mlkem

import (
	_ "unsafe" // for linkname

	"github.com/emmansun/gmsm/mlkem"
)

// These are gmsm's ML-KEM.Encaps_internal. Its exported form puts the message and the ciphertext on the heap,
// which is slow under package erase. Check their types when its version changes.

//go:linkname kemEncaps512 github.com/emmansun/gmsm/mlkem.kemEncaps512
//go:noescape
func kemEncaps512(room *[mlkem.CiphertextSize512]byte, key *mlkem.EncapsulationKey512, m *message) (secret, ciphertext []byte)

func encapsulate512(key *mlkem.EncapsulationKey512, ciphertext []byte, m message) []byte {
	var room [mlkem.CiphertextSize512]byte
	secret, _ := kemEncaps512(&room, key, &m)
	copy(ciphertext, room[:])
	return secret
}

//go:linkname kemEncaps768 github.com/emmansun/gmsm/mlkem.kemEncaps
//go:noescape
func kemEncaps768(room *[mlkem.CiphertextSize768]byte, key *mlkem.EncapsulationKey768, m *message) (secret, ciphertext []byte)

func encapsulate768(key *mlkem.EncapsulationKey768, ciphertext []byte, m message) []byte {
	var room [mlkem.CiphertextSize768]byte
	secret, _ := kemEncaps768(&room, key, &m)
	copy(ciphertext, room[:])
	return secret
}

//go:linkname kemEncaps1024 github.com/emmansun/gmsm/mlkem.kemEncaps1024
//go:noescape
func kemEncaps1024(room *[mlkem.CiphertextSize1024]byte, key *mlkem.EncapsulationKey1024, m *message) (secret, ciphertext []byte)

func encapsulate1024(key *mlkem.EncapsulationKey1024, ciphertext []byte, m message) []byte {
	var room [mlkem.CiphertextSize1024]byte
	secret, _ := kemEncaps1024(&room, key, &m)
	copy(ciphertext, room[:])
	return secret
}
