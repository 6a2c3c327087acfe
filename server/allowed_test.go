package server

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/mldsa"
	"github.com/warphsm/warphsm/mechanisms/mlkem"
)

// keyFor makes a key that suits a batch operation, and allows one mechanism.
func (u user) keyFor(operation *mechanisms.BatchOperation, allowed ck.Mechanism) ck.Handle {
	only, keyType := ck.Template{ck.Ulong(ck.AllowedMechanisms, allowed)}, operation.Keys[0]
	if isSecret(keyType) {
		return u.made(u.Create(readWrite, append(only, ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType),
			ck.Value.Text("sixteen bytes..."), ck.Derive.Bool(true))))
	}
	if keyType == ck.KeyRSA {
		return u.createRSA(operation, only)
	}
	generate := map[ck.KeyType]ck.Mechanism{
		ck.KeySM2: ck.SM2KeyPairGen, ck.KeyEC: ck.ECKeyPairGen, ck.KeyMLDSA: ck.MLDSAKeyPairGen, ck.KeyMLKEM: ck.MLKEMKeyPairGen,
		ck.KeySM9SignMaster: ck.SM9SignMasterKeyPairGen, ck.KeySM9Sign: ck.SM9SignMasterKeyPairGen,
		ck.KeySM9EncMaster: ck.SM9EncMasterKeyPairGen, ck.KeySM9Enc: ck.SM9EncMasterKeyPairGen,
		ck.KeyECEdwards: ck.ECEdwardsKeyPairGen,
	}[keyType]
	if keyType == ck.KeySM9Sign || keyType == ck.KeySM9Enc {
		_, master := u.generatePair(generate, nil, nil)
		return u.made(u.Derive(readWrite, ck.Call{Mechanism: ck.SM9Extract, Param: []byte("Bob")}, master, only))
	}
	public, private := u.generatePair(generate, append(parametersOf(operation), only...), only)
	if operation.Use == mechanisms.Verify || operation.Use == mechanisms.Encrypt || operation.Use == mechanisms.Encapsulate || operation.Mechanism.DeriveFromPublic {
		return public
	}
	return private
}

var rsaKeys = map[int]*rsa.PrivateKey{}

func rsaKeyFor(t testing.TB, operation *mechanisms.BatchOperation) *rsa.PrivateKey {
	var bits int
	_, err := fmt.Sscanf(operation.Name, "rsa%d", &bits)
	if rsaKeys[bits] == nil && err == nil {
		rsaKeys[bits], err = rsa.GenerateKey(rand.Reader, bits)
	}
	check(t, err)
	return rsaKeys[bits]
}

func (u user) createRSA(operation *mechanisms.BatchOperation, template ck.Template) ck.Handle {
	key := rsaKeyFor(u.t, operation)
	template.Set(ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyRSA),
		ck.Modulus.Bytes(key.N.Bytes()), ck.PublicExponent.Bytes([]byte{1, 0, 1}))
	if operation.Use != mechanisms.Verify {
		template.Set(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.PrivateExponent.Bytes(key.D.Bytes()))
	}
	return u.made(u.Create(readWrite, template))
}

func isSecret(keyType ck.KeyType) bool {
	_, err := catalog.All.KeyAttributes(ck.ClassSecretKey, keyType)
	return err == nil
}

// parametersOf names the curve or the parameter set of a batch operation, if it has one.
func parametersOf(operation *mechanisms.BatchOperation) ck.Template {
	for _, set := range slices.Concat(mldsa.Family.Sets, mlkem.Family.Sets) {
		if strings.HasPrefix(operation.Name, set.Name) {
			return ck.Template{ck.Ulong(ck.ParameterSet, set.Number)}
		}
	}
	for _, c := range eckey.Curves {
		if strings.HasPrefix(operation.Name, c.Name+"-") {
			return ck.Template{ck.ECParams.Bytes(c.Params)}
		}
	}
	if strings.HasPrefix(operation.Name, "ed25519-") {
		return ck.Template{ck.ECParams.Text("\x06\x03\x2b\x65\x70")}
	}
	return nil
}

func TestAKeyThatAllowsOneMechanismServesItsBatchesAndNoOthers(t *testing.T) {
	_, server, alice := serveAlice(t, Config{})
	for _, view := range []user{{server.inside(t, "alice", ck.UserNormal, userPIN), t}, alice} {
		for _, operation := range catalog.All.Batches() {
			if len(operation.Keys) == 0 {
				continue
			}
			g := &goods{operation: operation, param: firstParam(operation)}
			for _, field := range operation.In {
				g.in = append(g.in, batch.Shared(bytes.Repeat([]byte{1}, cmp.Or(field.Width, 128))))
			}
			// The master keys of this test let no user key out in the clear, which is checked after the mechanism.
			var served ck.Error
			if operation.Mechanism.ID == ck.SM9Extract && operation.WrapsBy == 0 {
				served = ck.KeyUnextractable
			}
			for allowed, want := range map[ck.Mechanism]ck.Error{operation.Mechanism.ID: served, ck.SM3: ck.MechanismInvalid} {
				g.keys = []ck.Handle{view.keyFor(operation, allowed)}
				call := g.call(0, 2)
				if len(operation.Wrapping) > 0 {
					call.Wrapping = view.made(view.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, ck.Template{ck.Wrap.Bool(true)}))
				}
				if err := view.RunBatch(call); ck.Code(err) != want {
					t.Errorf("%s under a key for %v: got %v, want %v", operation.Name, allowed, err, want)
				}
			}
		}
	}
}

// firstParam returns a parameter that the operation takes.
func firstParam(operation *mechanisms.BatchOperation) []byte {
	for _, param := range [][]byte{
		{1}, {16, 0, 0, 0}, {16, 0, 0, 0, 1},
		ck.Flatten(&ck.PSSParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256}), ck.Flatten(&ck.OAEPParams{Hash: ck.SHA256, MGF: ck.MGF1SHA256}),
	} {
		if operation.Param != nil && operation.Param(param) == nil {
			return param
		}
	}
	return nil
}
