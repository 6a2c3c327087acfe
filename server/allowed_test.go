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
	"github.com/warphsm/warphsm/token"
)

// keyFor makes a key that suits a batch operation, and allows one mechanism.
func keyFor(t *testing.T, view token.Token, operation *mechanisms.BatchOperation, allowed ck.Mechanism) ck.Handle {
	only, keyType := ck.Template{ck.Ulong(ck.AllowedMechanisms, allowed)}, operation.Keys[0]
	if isSecret(keyType) {
		key, err := view.Create(readWrite, append(only, ck.Ulong(ck.ClassAttr, ck.ClassSecretKey), ck.Ulong(ck.KeyTypeAttr, keyType),
			ck.Value.Text("sixteen bytes..."), ck.Derive.Bool(true)))
		check(t, err)
		return key
	}
	if keyType == ck.KeyRSA {
		return createRSA(t, view, operation, only)
	}
	generate := map[ck.KeyType]ck.Mechanism{
		ck.KeySM2: ck.SM2KeyPairGen, ck.KeyEC: ck.ECKeyPairGen, ck.KeyMLDSA: ck.MLDSAKeyPairGen, ck.KeyMLKEM: ck.MLKEMKeyPairGen,
		ck.KeySM9SignMaster: ck.SM9SignMasterKeyPairGen, ck.KeySM9Sign: ck.SM9SignMasterKeyPairGen,
		ck.KeySM9EncMaster: ck.SM9EncMasterKeyPairGen, ck.KeySM9Enc: ck.SM9EncMasterKeyPairGen,
		ck.KeyECEdwards: ck.ECEdwardsKeyPairGen,
	}[keyType]
	if keyType == ck.KeySM9Sign || keyType == ck.KeySM9Enc {
		_, master, err := view.GenerateKeyPair(readWrite, ck.Call{Mechanism: generate}, nil, nil)
		check(t, err)
		user, err := view.Derive(readWrite, ck.Call{Mechanism: ck.SM9Extract, Param: []byte("Bob")}, master, only)
		check(t, err)
		return user
	}
	public, private, err := view.GenerateKeyPair(readWrite, ck.Call{Mechanism: generate}, append(parametersOf(operation), only...), only)
	check(t, err)
	if operation.Use == mechanisms.Verify || operation.Use == mechanisms.Encrypt || operation.Use == mechanisms.Encapsulate || operation.Mechanism.DeriveFromPublic {
		return public
	}
	return private
}

var rsaKeys = map[int]*rsa.PrivateKey{}

func rsaKeyFor(t *testing.T, operation *mechanisms.BatchOperation) *rsa.PrivateKey {
	var bits int
	_, err := fmt.Sscanf(operation.Name, "rsa%d", &bits)
	if rsaKeys[bits] == nil && err == nil {
		rsaKeys[bits], err = rsa.GenerateKey(rand.Reader, bits)
	}
	check(t, err)
	return rsaKeys[bits]
}

func createRSA(t *testing.T, view token.Token, operation *mechanisms.BatchOperation, template ck.Template) ck.Handle {
	key := rsaKeyFor(t, operation)
	template.Set(ck.Ulong(ck.ClassAttr, ck.ClassPublicKey), ck.Ulong(ck.KeyTypeAttr, ck.KeyRSA),
		ck.Modulus.Bytes(key.N.Bytes()), ck.PublicExponent.Bytes([]byte{1, 0, 1}))
	if operation.Use != mechanisms.Verify {
		template.Set(ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.PrivateExponent.Bytes(key.D.Bytes()))
	}
	handle, err := view.Create(readWrite, template)
	check(t, err)
	return handle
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
	site := newSite(t)
	server := site.serve(Config{})
	alice := site.login("alice", server.address)
	local, err := server.tenant("alice").tokens.OpenView(0, "alice")
	check(t, err)
	defer local.Close()
	check(t, local.Login(ck.UserNormal, userPIN))
	for _, view := range []token.Token{local, alice} {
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
				g.keys = []ck.Handle{keyFor(t, view, operation, allowed)}
				call := g.call(0, 2)
				if len(operation.Wrapping) > 0 {
					call.Wrapping, err = view.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, ck.Template{ck.Wrap.Bool(true)})
					check(t, err)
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
