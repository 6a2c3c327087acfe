package catalog_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"runtime"
	"sync"
	"testing"

	"github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// inCrowd has many goroutines do their work at once, and fails unless their calls were joined.
func inCrowd(t *testing.T, work func(i int)) {
	for range 2 * runtime.NumCPU() {
		scheduler.Enter()
		defer scheduler.Leave()
	}
	before := scheduler.Counters()["joined_calls"]
	for round := 0; round < 50 && scheduler.Counters()["joined_calls"] < before+30; round++ {
		var callers sync.WaitGroup
		for i := range 16 * runtime.NumCPU() {
			callers.Go(func() {
				for range 4 {
					work(i)
				}
			})
		}
		callers.Wait()
	}
	if scheduler.Counters()["joined_calls"] < before+30 {
		t.Error("the calls did not join")
	}
}

func TestJoinedRSACallsKeepTheirOwnResults(t *testing.T) {
	rings := []*rsaRing{newRSARing(2048, 2), newRSARing(1024, 1)}
	inCrowd(t, func(i int) {
		r, message := rings[i%2], noise(20)
		key := r.pairs[i/2%len(r.pairs)].private
		if i%5 == 0 {
			_, err := mech(ck.RSAX509).Run(mechanisms.Sign, key, nil, bytes.Repeat([]byte{0xff}, r.bits/8))
			wantCode(t, "an input above the modulus", err, ck.DataInvalid)
		}
		signature, err := mech(ck.RSAPKCS).Run(mechanisms.Sign, key, nil, message)
		if err != nil || rsa.VerifyPKCS1v15(&r.peer(i/2).PublicKey, 0, message, signature) != nil {
			t.Errorf("caller %d got %x and %v", i, signature, err)
		}
	})
}

func TestJoinedCallsOnCurvesKeepTheirOwnResults(t *testing.T) {
	peerOf := func(curve elliptic.Curve, keys pair) *ecdsa.PublicKey {
		return must(ecdsa.ParseUncompressedPublicKey(curve, barePoint(keys.public)))
	}
	t.Run("verifying under new keys", func(t *testing.T) {
		inCrowd(t, func(i int) {
			keys, digest := generated(ck.ECKeyPairGen, p256), noise(32)
			signature := must(mech(ck.ECDSA).Run(mechanisms.Sign, keys.private, nil, digest))
			signature[9] ^= byte(i % 3)
			if err := verify(ck.ECDSA, keys.public, nil, digest, signature); (err == nil) != ecdsa.VerifyASN1(peerOf(elliptic.P256(), keys), digest, rawToDER(signature)) {
				t.Errorf("caller %d got %v", i, err)
			}
		})
	})
	t.Run("decrypting", func(t *testing.T) {
		pairs := []pair{generated(ck.SM2KeyPairGen), generated(ck.SM2KeyPairGen)}
		inCrowd(t, func(i int) {
			message := noise(1 + i)
			ciphertext := must(sm2.Encrypt(rand.Reader, must(sm2.NewPublicKey(barePoint(pairs[i%2].public))), message, nil))
			if i%5 == 0 {
				_, err := mech(ck.SM2Encrypt).Run(mechanisms.Decrypt, pairs[1-i%2].private, nil, ciphertext)
				wantCode(t, "another's ciphertext", err, ck.EncryptedDataInvalid)
			}
			wantBytes(t, "the message", must(mech(ck.SM2Encrypt).Run(mechanisms.Decrypt, pairs[i%2].private, nil, ciphertext)), message)
		})
	})
}

func TestJoinedSM9CallsKeepTheirOwnResults(t *testing.T) {
	type user struct{ signingMaster, signing, encryptionMaster, decryption *mechanisms.Key }
	identity := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+i) }
	var users []user
	for range 2 {
		signing, encryption := generated(ck.SM9SignMasterKeyPairGen), generated(ck.SM9EncMasterKeyPairGen)
		for range 3 {
			id := identity(len(users))
			users = append(users, user{signing.public, must(derived(ck.SM9Extract, signing.private, id)), encryption.public, must(derived(ck.SM9Extract, encryption.private, id))})
		}
	}
	inCrowd(t, func(i int) {
		u, id, message := users[i%len(users)], identity(i%len(users)), noise(1+i)
		signature, ciphertext := must(mech(ck.SM9Sign).Run(mechanisms.Sign, u.signing, nil, message)), must(mech(ck.SM9Encrypt).Run(mechanisms.Encrypt, u.encryptionMaster, id, message))
		if i%5 == 0 {
			signature[5+i%2*50] ^= 1
			ciphertext[5+i%2*70] ^= 1
			wantCode(t, "an altered signature", verify(ck.SM9Sign, u.signingMaster, id, message, signature), ck.SignatureInvalid)
			_, err := mech(ck.SM9Encrypt).Run(mechanisms.Decrypt, u.decryption, nil, ciphertext)
			wantCode(t, "an altered ciphertext", err, ck.EncryptedDataInvalid)
			return
		}
		must(0, verify(ck.SM9Sign, u.signingMaster, id, message, signature))
		wantBytes(t, "the message", must(mech(ck.SM9Encrypt).Run(mechanisms.Decrypt, u.decryption, nil, ciphertext)), message)
		template := kind(ck.ClassSecretKey, ck.KeyGenericSecret, ck.Ulong(ck.ValueLen, 16+i))
		sent := must(derived(ck.SM9KEM, u.encryptionMaster, id, template...))
		wantBytes(t, "the key", must(derived(ck.SM9KEM, u.decryption, sent.Attribute(ck.ExchangeMessage), template...)).Value, sent.Value)
	})
}
