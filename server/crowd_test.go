package server

import (
	"crypto/rsa"
	"math/big"
	"runtime"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// Each client has one call under way at a time, so a call can only join those of other clients.
func TestPlainCallsJoinAcrossClientsAndTenants(t *testing.T) {
	s := newSite(t)
	address := s.serve(Config{Tenants: map[string]Tenant{"left": {}, "right": {}}}).address
	var signers []func() error
	for _, tenant := range []string{"left", "right"} {
		owner, stored := s.login(tenant, address), ck.Token.Bool(true)
		public, _ := owner.generatePair(ck.RSAPKCSKeyPairGen, ck.Template{stored, ck.Ulong(ck.ModulusBits, 2048)}, ck.Template{stored})
		modulus := owner.attributes(public, ck.Modulus)
		for range 4 * runtime.GOMAXPROCS(0) {
			signers = append(signers, s.login(tenant, address).rsaSigner(&rsa.PublicKey{N: new(big.Int).SetBytes(modulus[0].Value), E: 65537}))
		}
	}
	before := scheduler.Counters()["joined_calls"]
	await(t, "calls to join", func() bool {
		inParallel(t, len(signers), func(i int) error { return signers[i]() })
		return scheduler.Counters()["joined_calls"] >= before+100
	})
}

// rsaSigner returns work that has the token's one private key sign, and Go's library verify.
func (u user) rsaSigner(public *rsa.PublicKey) func() error {
	key, op := u.find(ck.Sign.Bool(true))[0], u.NewOperation()
	return func() error {
		message, signature := randomBytes(32), make([]byte, public.Size())
		if err := op.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.RSAPKCS}, key); err != nil {
			return err
		}
		if _, err := op.Final(signature, message); err != nil {
			return err
		}
		return rsa.VerifyPKCS1v15(public, 0, message, signature)
	}
}
