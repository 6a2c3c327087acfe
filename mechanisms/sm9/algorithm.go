package sm9

import (
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/stream"
)

// Algorithm describes the key types and their mechanisms.
func Algorithm() mechanisms.Algorithm {
	return mechanisms.Algorithm{
		KeyTypes: append(slices.Concat(signingFamily.keyTypes(), encryptionFamily.keyTypes()), exchangeKeys()),
		Mechanisms: []*mechanisms.Mechanism{
			signingFamily.generation(), encryptionFamily.generation(), extractMechanism(),
			{ID: ck.SM9KeyWrap, Keys: TransportKeys, Param: identityParam, Unwrap: startUnwrap, Authenticated: true},
			signMechanism(), encryptMechanism(), sm4Mechanism(), kemMechanism(), exchangeMechanism(),
		},
	}
}

type fields = []mechanisms.Field

var encKeys = []ck.KeyType{ck.KeySM9Enc, ck.KeySM9EncMaster}

func extractMechanism() *mechanisms.Mechanism {
	return &mechanisms.Mechanism{
		ID: ck.SM9Extract, Keys: []ck.KeyType{ck.KeySM9SignMaster, ck.KeySM9EncMaster}, Param: identityParam,
		Derive: deriveUserKey, Completes: true,
		Batches: []*mechanisms.BatchOperation{
			signingFamily.extraction(0x900, "sm9-extract-sign"),
			signingFamily.delivery(0x901, "sm9-deliver-sign", SharedDelivery),
			encryptionFamily.extraction(0x902, "sm9-extract-enc"),
			encryptionFamily.delivery(0x903, "sm9-deliver-enc", SharedDelivery),
			signingFamily.delivery(0x904, "sm9-deliver-device-sign", DeviceDelivery),
			encryptionFamily.delivery(0x905, "sm9-deliver-device-enc", DeviceDelivery),
			signingFamily.sm2Delivery(0x906, "sm9-deliver-sm2-sign"),
			encryptionFamily.sm2Delivery(0x907, "sm9-deliver-sm2-enc"),
		},
	}
}

func signMechanism() *mechanisms.Mechanism {
	return &mechanisms.Mechanism{
		ID: ck.SM9Sign, Keys: []ck.KeyType{ck.KeySM9Sign, ck.KeySM9SignMaster}, Suits: suits,
		Param: mechanisms.ParsedByStarter, Bare: []mechanisms.Use{mechanisms.Sign}, Sign: startSign, Verify: startVerify,
		Twins: []*mechanisms.Twin{{Framing: stream.Prefixed, Make: &mechanisms.BatchOperation{
			ID: 0x910, Name: "sm9-sign", Use: mechanisms.Sign, Keys: []ck.KeyType{ck.KeySM9Sign},
			In: fields{messageField}, Out: fields{signatureField}, Run: asBatch(Sign.Run),
		}, Check: &mechanisms.BatchOperation{
			ID: 0x912, Name: "sm9-verify-signer", Use: mechanisms.Verify, Keys: signMasters, Param: identityParam,
			In: fields{messageField, signatureField}, Run: verifyOneSigner,
		}}},
		Batches: []*mechanisms.BatchOperation{{
			ID: 0x911, Name: "sm9-verify", Use: mechanisms.Verify, Keys: signMasters,
			In: fields{identityField, messageField, signatureField}, Run: asBatch(Verify.Run),
		}},
	}
}

func kemMechanism() *mechanisms.Mechanism {
	return &mechanisms.Mechanism{
		ID: ck.SM9KEM, Keys: encKeys, Suits: suits, Param: mechanisms.ParsedByStarter, Derive: deriveKEM, DeriveFromPublic: true,
		Bare: []mechanisms.Use{mechanisms.Decapsulate},
		KEM:  &mechanisms.KEM{Size: func(*mechanisms.Key) int { return PointSize }, Encapsulate: encapsulateKey, Decapsulate: decapsulateKey},
		Batches: []*mechanisms.BatchOperation{{
			ID: 0x920, Name: "sm9-encapsulate", Use: mechanisms.Derive, Keys: encMasters, Param: keyLengthParam, Yields: yieldsSecret,
			In: fields{identityField}, Out: fields{capsuleField, keyField}, Run: asBatch(Encapsulate.Run),
		}, {
			ID: 0x921, Name: "sm9-decapsulate", Use: mechanisms.Derive, Keys: encUsers, Param: keyLengthParam, Yields: yieldsSecret,
			In: fields{capsuleField}, Out: fields{keyField}, Run: asBatch(Decapsulate.Run),
		}},
	}
}

func encryptMechanism() *mechanisms.Mechanism {
	ciphertext := mechanisms.Field{Name: "ciphertext", Follows: 1, Size: func(_ []byte, n int) int { return n + Overhead }}
	return &mechanisms.Mechanism{
		ID: ck.SM9Encrypt, Keys: encKeys, Suits: suits,
		Param: mechanisms.ParsedByStarter, Bare: []mechanisms.Use{mechanisms.Decrypt}, Encrypt: startEncrypt, Decrypt: startDecrypt,
		Batches: []*mechanisms.BatchOperation{{
			ID: 0x922, Name: "sm9-encrypt", Use: mechanisms.Encrypt, Keys: encMasters,
			In: fields{identityField, messageField}, Out: fields{ciphertext}, Run: asBatch(Encrypt.Run),
		}, {
			ID: 0x923, Name: "sm9-decrypt", Use: mechanisms.Decrypt, Keys: encUsers,
			In: fields{ciphertextField}, Out: fields{plaintextField}, Run: asBatch(Decrypt.Run),
		}},
	}
}

func sm4Mechanism() *mechanisms.Mechanism {
	ciphertext := mechanisms.Field{Name: "ciphertext", Follows: 1, Size: func(mode []byte, n int) int { return Mode(mode[0]).CiphertextSize(n) }}
	return &mechanisms.Mechanism{
		ID: ck.SM9EncryptSM4, Keys: encKeys, Suits: suits, Param: modeParam, Encrypt: startEncryptSM4, Decrypt: startDecryptSM4,
		Batches: []*mechanisms.BatchOperation{{
			ID: 0x924, Name: "sm9-encrypt-sm4", Use: mechanisms.Encrypt, Keys: encMasters, Param: modeAloneParam,
			In: fields{identityField, messageField}, Out: fields{ciphertext}, Run: inMode(EncryptSM4),
		}, {
			ID: 0x925, Name: "sm9-decrypt-sm4", Use: mechanisms.Decrypt, Keys: encUsers, Param: modeAloneParam,
			In: fields{ciphertextField}, Out: fields{plaintextField, {Name: "length", Width: 4}}, Run: inMode(DecryptSM4),
		}},
	}
}

func exchangeMechanism() *mechanisms.Mechanism {
	return &mechanisms.Mechanism{
		ID: ck.SM9Exchange, Keys: []ck.KeyType{ck.KeySM9Enc, ck.KeySM9Exchange}, Param: mechanisms.ParsedByStarter,
		Derive: deriveExchange, Completes: true,
		Batches: []*mechanisms.BatchOperation{{
			ID: 0x930, Name: "sm9-exchange-start", Use: mechanisms.Derive, Keys: encUsers,
			In: fields{peerField}, Out: fields{{Name: "message", Width: PointSize}, ticketField}, Run: asBatch(ExchangeStart.Run),
		}, {
			ID: 0x931, Name: "sm9-exchange-finish", Use: mechanisms.Derive, Keys: encUsers, Param: keyLengthAndRoleParam, Yields: yieldsSecret,
			In:  fields{peerField, ticketField, {Name: "peer message", Width: PointSize}, {Name: "peer confirmation"}},
			Out: fields{keyField, {Name: "confirmation", Width: ConfirmationSize}, {Name: "expected confirmation", Width: ConfirmationSize}},
			Run: finishExchanges,
		}},
	}
}
