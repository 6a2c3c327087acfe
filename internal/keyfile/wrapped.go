package keyfile

import (
	"bytes"
	"encoding/pem"
	"fmt"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// The output of C_WrapKey does not say what it holds, so its PEM does.
const (
	wrappedLabel = "WRAPPED KEY"
	typeHeader   = "Type"
)

// MarshalWrapped returns a wrapped key as PEM.
func MarshalWrapped(kind *Kind, wrapped []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: wrappedLabel, Headers: map[string]string{typeHeader: kind.Name}, Bytes: wrapped})
}

// Wrapped returns the key of this kind that the output of C_WrapKey holds.
func (k *Kind) Wrapped(wrapped []byte) *Key {
	class := ck.ClassPrivateKey
	if k.Secret {
		class = ck.ClassSecretKey
	}
	return &Key{Kind: k, Private: k.Template(class), Wrapped: wrapped}
}

func (r *reader) readWrapped(block *pem.Block) error {
	kind := KindNamed(block.Headers[typeHeader])
	if kind == nil {
		return fmt.Errorf("the wrapped key is of the type %q, which this version does not have", block.Headers[typeHeader])
	}
	return r.add(kind.Wrapped(block.Bytes), nil)
}

// isBare reports whether a file can only be the output of C_WrapKey, in binary or as text.
func isBare(saved []byte) bool {
	data := Binary(saved)
	if _, err := scheme.ParseDERCiphertext(data); err == nil {
		return true
	}
	return !bytes.Contains(textOf(saved), pemStart) && parseSKF(data) == nil && (len(data) < shortestKeyDER || !isASN1(data))
}
