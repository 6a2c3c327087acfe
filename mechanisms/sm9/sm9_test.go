package sm9

import (
	"math/big"
	"slices"
	"testing"

	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
)

func TestOperations(t *testing.T) {
	everywhere(t, map[string]func(*world){
		"the standard's examples": func(w *world) { w.check(checkExamples(w.run)) },
		"extraction":              extractsAsGmsm,
		"delivery":                delivers,
		"signatures":              withUsers(signsWithGmsm),
		"encapsulation":           withUsers(encapsulatesWithGmsm),
		"encryption":              withUsers(encryptsWithGmsm),
		"exchange":                withUsers(exchangesWithGmsm),
		"two master keys":         servesTwoMasters,
		"short keys":              neverDerivesZeros,
		"bad signatures":          refusesSignatures,
		"bad ciphertexts":         refusesCiphertexts,
		"bad exchanges":           refusesExchanges,
		"bad identities":          refusesIdentities,
		"t1 of zero":              reportsZeroT1,
	})
}

// A master key's tables begin after the first few dozen signatures.
func TestEveryInstructionSet(t *testing.T) {
	isa.Each(t, func(t *testing.T) {
		w := newWorld(t, 0, oneByOne)
		w.check(checkExamples(w.run))
		withUsers(signsWithGmsm)(w)
	})
}

func extractsAsGmsm(w *world) {
	// In the card's division of H1 by N - 1, each of these makes another of the four quotients one short.
	identities := append(w.identities(), []byte("device 16216"), []byte("device 96358"), []byte("device 73652"), []byte("device 18809"))
	signing := w.do(ExtractSigning.Run, w.job(only(w.signMaster), identities).widths(SigningKeySize), nil)
	decryption := w.do(ExtractDecryption.Run, w.job(only(w.encMaster), identities).widths(DecryptionKeySize), nil)
	for i, identity := range identities {
		w.same("signing key", i, signing[0][i], w.gmsmSigner(identity).Bytes())
		w.same("decryption key", i, decryption[0][i], w.gmsmRecipient(identity).Bytes())
	}
}

type users = func(func([]byte) *Key) []*Key

func signsWithGmsm(w *world, identities [][]byte, keys users) {
	messages := w.messages(0)
	var theirs [][]byte
	for i, ours := range w.do(Sign.Run, w.job(keys(w.signer), messages).widths(SignatureSize), nil)[0] {
		if !gmsm.Verify(w.signing.PublicKey(), identities[i], SigningHID, messages[i], new(big.Int).SetBytes(ours[:32]), ours[32:]) {
			w.Errorf("gmsm refuses signature %d", i)
		}
		theirs = append(theirs, w.gmsmSign(identities[i], messages[i]))
	}
	messages[3] = flipped(messages[3], 0)
	w.do(Verify.Run, w.job(only(w.signPublic), identities, messages, theirs), failures{3: batch.Rejected})
}

func encapsulatesWithGmsm(w *world, identities [][]byte, keys users) {
	const size = 45
	ours := w.do(Encapsulate.Run, w.job(only(w.encPublic), identities).widths(PointSize, size), nil)
	var capsules, want [][]byte
	for i, identity := range identities {
		w.same("encapsulated key", i, ours[1][i], must(gmsm.UnwrapKey(w.gmsmRecipient(identity), identity, ours[0][i], size)))
		key, c, err := gmsm.WrapKey(w.random, w.encryption.PublicKey(), identity, EncryptionHID, size)
		w.check(err)
		capsules, want = append(capsules, c[1:]), append(want, key)
	}
	for i, key := range w.do(Decapsulate.Run, w.job(keys(w.recipient), capsules).widths(size), nil)[0] {
		w.same("decapsulated key", i, key, want[i])
	}
}

var gmsmModes = map[Mode]gmsm.EncrypterOpts{
	0: gmsm.DefaultEncrypterOpts, ECB: gmsm.SM4ECBEncrypterOpts, CBC: gmsm.SM4CBCEncrypterOpts,
	OFB: gmsm.SM4OFBEncrypterOpts, CFB: gmsm.SM4CFBEncrypterOpts,
}

func encryptsWithGmsm(w *world, identities [][]byte, keys users) {
	for mode, options := range gmsmModes {
		messages := w.messages(16)
		var theirs [][]byte
		for i, ours := range w.encrypt(mode, w.job(only(w.encPublic), identities, messages), nil) {
			w.same("gmsm's plaintext", i, must(gmsm.Decrypt(w.gmsmRecipient(identities[i]), identities[i], ours, options)), messages[i])
			theirs = append(theirs, must(gmsm.Encrypt(w.random, w.encryption.PublicKey(), identities[i], EncryptionHID, messages[i], options)))
		}
		for i, message := range w.decrypt(mode, w.job(keys(w.recipient), theirs), nil) {
			w.same("plaintext", i, message, messages[i])
		}
	}
}

func prefixed(point []byte) []byte { return append([]byte{Uncompressed}, point...) }

func exchangesWithGmsm(w *world, identities [][]byte, keys users) {
	const size = 48
	peers, own := w.identities(), keys(w.recipient)
	slices.Reverse(peers)
	for _, initiator := range []bool{true, false} {
		started := w.do(ExchangeStart.Run, w.job(own, peers).widths(PointSize, TicketSize), nil)
		theirs, messages, given := make([]gmsm.KeyExchange, len(peers)), make([][]byte, len(peers)), make([][]byte, len(peers))
		for i, peer := range peers {
			var err error
			if theirs[i] = w.gmsmRecipient(peer).NewKeyExchange(peer, identities[i], size, true); initiator {
				messages[i], given[i], err = theirs[i].RespondKeyExchange(w.random, EncryptionHID, prefixed(started[0][i]))
			} else {
				messages[i], err = theirs[i].InitKeyExchange(w.random, EncryptionHID)
			}
			w.check(err)
			messages[i] = messages[i][1:]
		}
		job := w.job(own, peers, started[1], messages, given).widths(size, ConfirmationSize, ConfirmationSize)
		job.Initiator = initiator
		out := w.do(ExchangeFinish.Run, job, nil)
		for i := range peers {
			var key []byte
			var err error
			if initiator {
				key, err = theirs[i].ConfirmInitiator(out[1][i])
			} else {
				key, given[i], err = theirs[i].ConfirmResponder(prefixed(started[0][i]), out[1][i])
			}
			w.check(err)
			w.same("agreed key", i, out[0][i], key)
			w.same("expected confirmation", i, out[2][i], given[i])
		}
	}
}

func servesTwoMasters(w *world) {
	other, identity, message := newWorld(w, 1, w.run), []byte("Alice"), []byte("one message")
	worlds := []*world{w, other, other, w, w}
	repeated := func(item []byte) [][]byte { return slices.Repeat(row(item), len(worlds)) }
	signers := each(worlds, func(w *world) *Key { return w.signer(identity) })
	signatures := w.do(Sign.Run, w.job(signers, repeated(message)).widths(SignatureSize), nil)[0]
	if slices.Equal(signatures[3], signatures[4]) {
		w.Error("two signatures share a nonce")
	}
	masters := each(worlds, func(w *world) *Key { return w.signPublic })
	masters[2] = w.signPublic
	w.do(Verify.Run, w.job(masters, repeated(identity), repeated(message), signatures), failures{2: batch.Rejected})
}

// One key of one byte in 256 comes out zero, and must be drawn again.
func neverDerivesZeros(w *world) {
	identity := []byte("Bob")
	out := w.do(Encapsulate.Run, w.job(only(w.encPublic), slices.Repeat(row(identity), 1500)).widths(PointSize, 1), nil)
	for i, key := range out[1] {
		if key[0] == 0 {
			w.Fatalf("key %d is zero", i)
		}
	}
}
