package catalog_test

import (
	"crypto/rand"
	"slices"
	"testing"

	gmsm2 "github.com/emmansun/gmsm/sm2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

func barePoint(key *mechanisms.Key) []byte { return key.Attribute(ck.ECPoint)[2:] }

func sm2PairOf(d string) pair {
	private := imported(ck.ClassPrivateKey, ck.KeySM2, ck.Value.Bytes(fromHex(d)))
	return pair{imported(ck.ClassPublicKey, ck.KeySM2, ck.ECPoint.Bytes(barePoint(private))), private}
}

// GB/T 32918.5, appendices A and C.
func TestSM2WorkedExamples(t *testing.T) {
	keys := sm2PairOf("3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8")
	signature := fromHex("f5a03b0648d2c4630eeac513e1bb81a15944da3827d5b74143ac7eaceee720b3" +
		"b1b6aa29df212fd8763182bc0d421ca1bb9038fd1f7f42d4840b69c485bbc1aa")
	e := fromHex("f0b43e94ba45accaace692ed534382eb17e6ab5a19ce7b31f4486fdfc0d28640")
	wantCode(t, "message", verify(ck.SM2SM3, keys.public, nil, []byte("message digest"), signature), 0)
	wantCode(t, "empty ID", verify(ck.SM2SM3, keys.public, []byte{}, []byte("message digest"), signature), ck.SignatureInvalid)
	wantCode(t, "digest", verify(ck.SM2, keys.public, nil, e, signature), 0)
	wantCode(t, "DER", verify(ck.SM2DER, keys.public, nil, e, rawToDER(signature)), 0)
	wantCode(t, "short digest", verify(ck.SM2, keys.public, nil, e[1:], signature), ck.DataLenRange)
	wantCode(t, "private half", verify(ck.SM2, keys.private, nil, e, signature), ck.KeyTypeInconsistent)
	wantCode(t, "long ID", verify(ck.SM2SM3, keys.public, make([]byte, 8192), e, signature), ck.MechanismParamInvalid)

	// The x of this C1 starts with 04 itself.
	bare := fromHex("04ebfc718e8d1798620432268e77feb6415e2ede0e073c0f4f640ecd2e149a73" +
		"e858f9d81e5430a57b36daab8f950a3c64e6ee6a63094d99283aff767e124df0" +
		"59983c18f809e262923c53aec295d30383b54e39d609d160afcb1908d0bd8766" + "21886ca989ca9c7d58087307ca93092d651efa")
	for _, ciphertext := range [][]byte{bare, append([]byte{4}, bare...)} {
		wantBytes(t, "plaintext", must(mech(ck.SM2Encrypt).Run(mechanisms.Decrypt, keys.private, nil, ciphertext)), []byte("encryption standard"))
	}
}

func TestSM2AgreesWithGmsm(t *testing.T) {
	for size := 1; size < 20_000; size += 1 + size/3 {
		keys, message, id := generated(ck.SM2KeyPairGen), noise(size), noise(1+size%200)
		theirs := must(gmsm2.NewPrivateKey(keys.private.Value))

		if !gmsm2.VerifyASN1WithSM2(&theirs.PublicKey, id, message, must(mech(ck.SM2SM3DER).Run(mechanisms.Sign, keys.private, id, message))) {
			t.Error("gmsm refuses our signature")
		}
		wantCode(t, "gmsm's signature", verify(ck.SM2SM3DER, keys.public, id, message, must(theirs.SignWithSM2(rand.Reader, id, message))), 0)

		m := mech(ck.SM2Encrypt)
		wantBytes(t, "our ciphertext", must(gmsm2.Decrypt(theirs, must(m.Run(mechanisms.Encrypt, keys.public, nil, message)))), message)
		ciphertext := must(gmsm2.Encrypt(rand.Reader, &theirs.PublicKey, message, nil))
		wantBytes(t, "gmsm's ciphertext", must(m.Run(mechanisms.Decrypt, keys.private, nil, ciphertext)), message)
		ciphertext[size*5%len(ciphertext)] ^= 1
		_, err := m.Run(mechanisms.Decrypt, keys.private, nil, ciphertext)
		wantCode(t, "altered ciphertext", err, ck.EncryptedDataInvalid)
	}
}

func exchangeParam(role byte, peer *mechanisms.Key, point, confirmation []byte, id string) []byte {
	return slices.Concat([]byte{role}, barePoint(peer), point, []byte{byte(len(confirmation))}, confirmation, []byte(id))
}

// GB/T 32918.5, appendix B.
func TestSM2ExchangeWorkedExample(t *testing.T) {
	a := sm2PairOf("81eb26e941bb5af16df116495f90695272ae2cd63d6c4ae1678418be48230029")
	b := sm2PairOf("785129917d45a9ea5437a59356b82338eaadda6ceb199088f14ae10defa229b5")
	begin := func(keys pair, r string) (state *mechanisms.Key, point []byte) {
		point = barePoint(sm2PairOf(r).public)
		secret, z := make([]byte, 32), scheme.Z(nil, barePoint(keys.public)[1:])
		ec.SM2.ExchangeSecret(secret, keys.private.Value, fromHex(r), point[1:])
		return imported(ck.ClassPrivateKey, ck.KeySM2Exchange, ck.Value.Bytes(slices.Concat(secret, z[:])), ck.ExchangeMessage.Bytes(point)), point
	}
	stateA, pointA := begin(a, "d4de15474db74d06491c440d305e012400990f3e390c7e87153c12db2ea60bb3")
	stateB, pointB := begin(b, "7e07124814b309489125eaed101113164ebf0f3458c5bd88335c1f9d596243d6")
	sb := fromHex("d3a0fe15dee185ceae907a6b595cc32a266ed7b3367e9983a896dc32fa20f8eb")
	sa := fromHex("18c7894b3816df16cf07b05c5ec0bef5d655d58f779cc1b400a4f3884644db88")
	asSM4 := ck.Ulong(ck.KeyTypeAttr, ck.KeySM4)

	keyB := must(derived(ck.SM2Exchange, stateB, exchangeParam(2, a.public, pointA, nil, scheme.DefaultID), asSM4))
	keyA := must(derived(ck.SM2Exchange, stateA, exchangeParam(1, b.public, pointB, sb, scheme.DefaultID), asSM4))
	wantBytes(t, "KA", keyA.Value, fromHex("6c89347354de2484c60b4ab1fde4c6e5"))
	wantBytes(t, "KB", keyB.Value, keyA.Value)
	wantBytes(t, "SB", keyB.Attribute(ck.ExchangeConfirmation), sb)
	wantBytes(t, "SA", keyA.Attribute(ck.ExchangeConfirmation), sa)
	wantBytes(t, "S2", keyB.Attribute(ck.ExchangeExpected), sa)

	_, err := derived(ck.SM2Exchange, stateA, exchangeParam(1, b.public, pointB, sb, "another ID"), asSM4)
	wantCode(t, "wrong confirmation", err, ck.SignatureInvalid)
	_, err = derived(ck.SM2Exchange, stateA, exchangeParam(1, b.public, append([]byte{4}, noise(64)...), nil, ""), asSM4)
	wantCode(t, "point off the curve", err, ck.MechanismParamInvalid)
	_, err = derived(ck.SM2Exchange, a.private, nil, ck.Extractable.Bool(true))
	wantCode(t, "extractable state", err, ck.TemplateInconsistent)
}
