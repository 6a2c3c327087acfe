package pqkey_test

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/mechanisms/mldsa"
	"github.com/warphsm/warphsm/mechanisms/mlkem"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
)

// Whatever is read is a whole key, whose parts belong together.
func FuzzPKCS8(f *testing.F) {
	families := []*pqkey.Family{mldsa.Family, mlkem.Family}
	for _, family := range families {
		seed, algorithm := make([]byte, family.SeedSize), pkix.AlgorithmIdentifier{Algorithm: family.Sets[0].OID}
		private, public := family.Sets[0].Expand(seed)
		for _, form := range []any{
			asn1.RawValue{Class: asn1.ClassContextSpecific, Bytes: seed}, private, [][]byte{seed, private}, slices.Concat(private, public),
		} {
			f.Add(der.MarshalPKCS8(algorithm, form))
		}
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		for _, family := range families {
			var key ck.Template
			if err := family.KeyType().Restore(ck.ClassPrivateKey, encoded, &key); ck.Code(err) == ck.GeneralError {
				t.Fatal(err)
			} else if err != nil {
				continue
			}
			number, _ := key.Ulong(ck.ParameterSet)
			if public := family.Sets[number-1].PublicOf(key.Bytes(ck.Value)); public == nil || !bytes.HasSuffix(key.Bytes(ck.PublicKeyInfo), public) {
				t.Errorf("%x gave a key with another public half", encoded)
			}
		}
	})
}
