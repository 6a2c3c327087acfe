package ecbatch

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warphsm/warphsm/internal/batch"
)

type derSignature struct{ R, S *big.Int }

// openssl runs the command in a folder that holds the given files, and returns its output.
func openssl(t *testing.T, files map[string][]byte, arguments ...string) []byte {
	t.Helper()
	command := exec.Command("openssl", arguments...)
	command.Dir = t.TempDir()
	for name, data := range files {
		succeed(t, os.WriteFile(filepath.Join(command.Dir, name), data, 0o600))
	}
	output, err := command.Output()
	if failure, failed := errors.AsType[*exec.ExitError](err); failed {
		t.Fatalf("openssl %v: %s%s", arguments, output, failure.Stderr)
	}
	succeed(t, err)
	return output
}

func der(t *testing.T, value any) []byte {
	data, err := asn1.Marshal(value)
	succeed(t, err)
	return data
}

// OpenSSL makes a key. Each side verifies the other's signatures, and both derive one secret.
func TestOpenSSLAgrees(t *testing.T) {
	names := map[*Curve]string{P256: "prime256v1", P384: "secp384r1", Secp256k1: "secp256k1"}
	everywhere(t, func(t *testing.T) {
		for _, o := range oracles[1:] {
			var key struct {
				Version int
				D       []byte
				Curve   asn1.ObjectIdentifier `asn1:"explicit,tag:0"`
				Point   asn1.BitString        `asn1:"explicit,tag:1"`
			}
			const items = 9
			size, digest := o.Size(), noise(o.Size())
			files := map[string][]byte{"digest": digest, "key": openssl(t, nil, "ecparam", "-name", names[o.Curve], "-genkey", "-noout", "-outform", "DER")}
			pkeyutl := func(arguments ...string) []byte {
				return openssl(t, files, append([]string{"pkeyutl", "-inkey", "key", "-keyform", "DER"}, arguments...)...)
			}
			_, err := asn1.Unmarshal(files["key"], &key)
			public := make([]byte, 2*size)
			if succeed(t, errors.Join(err, o.PublicKey(public, key.D))); !bytes.Equal(public, key.Point.Bytes[1:]) {
				t.Errorf("%s: the public key is %x, want %x", o.Name(), public, key.Point.Bytes[1:])
			}

			in, signatures := &Input{Items: items, Data: batch.Shared(digest)}, batch.Blank(items, 2*size)
			succeed(t, o.Sign(signatures, Keys{One: key.D}, in))
			o.Quick(signatures.At(0), key.D, digest)
			for _, ours := range [][]byte{signatures.At(0), signatures.At(items - 1)} {
				files["signature"] = der(t, derSignature{number(ours[:size]), number(ours[size:])})
				pkeyutl("-verify", "-in", "digest", "-sigfile", "signature")
			}

			var theirs derSignature
			_, err = asn1.Unmarshal(pkeyutl("-sign", "-in", "digest"), &theirs)
			signature, status := o.Encode(theirs.R, theirs.S), noise(items)
			succeed(t, errors.Join(err, o.Verify(status, Keys{One: public}, in, batch.Shared(signature))))
			if bytes.Count(status, []byte{batch.OK}) != items || !o.Curve.Curve.Verify(public, digest, signature) {
				t.Errorf("%s: OpenSSL's signature is refused: %v", o.Name(), status)
			}

			d, point, shared := make([]byte, size), append([]byte{4}, public...), make([]byte, 2*size)
			o.GenerateKey(d, point[1:])
			files["peer"] = der(t, struct {
				Algorithm pkix.AlgorithmIdentifier
				Point     asn1.BitString
			}{
				pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}, Parameters: asn1.RawValue{FullBytes: der(t, key.Curve)}},
				asn1.BitString{Bytes: point, BitLength: 8 * len(point)},
			})
			succeed(t, o.Mult(shared, d, public))
			if want := pkeyutl("-derive", "-peerkey", "peer", "-peerform", "DER"); !bytes.Equal(shared[:size], want) {
				t.Errorf("%s: ECDH gives %x, want %x", o.Name(), shared[:size], want)
			}
		}
	})
}
