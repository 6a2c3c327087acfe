package sdf

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/binary"
	"hash"
	"math/big"
	"slices"

	smcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/ecdh"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/zuc"

	"github.com/warphsm/warphsm/conformance/harness"
)

// Each prepare method writes the inputs of one part of the client, and returns the check of its results.

func (d *device) want(name string, wanted []byte) {
	d.T.Helper()
	if got := d.Read(name); !bytes.Equal(got, wanted) {
		d.T.Errorf("%s is %x, not %x", name, got, wanted)
	}
}

// wantKey checks a key by its encryption of a block of zeros.
func (d *device) wantKey(name string, key []byte) {
	d.T.Helper()
	d.want(name, blocks(smcipher.NewECBEncrypter(harness.Must(sm4.NewCipher(key))), make([]byte, 16)))
}

func blocks(mode cipher.BlockMode, in []byte) []byte {
	out := make([]byte, len(in))
	mode.CryptBlocks(out, in)
	return out
}

func streamed(stream cipher.Stream, in []byte) []byte {
	out := make([]byte, len(in))
	stream.XORKeyStream(out, in)
	return out
}

func sum(h hash.Hash, in []byte) []byte {
	h.Write(in)
	return h.Sum(nil)
}

func number(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }

// wide puts each number of 32 bytes into a field of 64.
func wide(numbers []byte) (fields []byte) {
	for n := range slices.Chunk(numbers, 32) {
		fields = slices.Concat(fields, make([]byte, 32), n)
	}
	return fields
}

func (d *device) narrow(fields []byte) []byte {
	d.T.Helper()
	numbers := slices.Concat(fields[32:64], fields[96:128])
	if !bytes.Equal(wide(numbers), fields[:128]) {
		d.T.Errorf("the numbers are not right-aligned: %x", fields)
	}
	return numbers
}

func (d *device) point(name string) []byte {
	return append([]byte{4}, d.narrow(bytes.TrimPrefix(d.Read(name), number(256)))...)
}

func (d *device) prepareSM2() func() {
	peer, ephemeral := harness.Must(ecdh.P256().NewPrivateKey(d.draw(32))), harness.Must(ecdh.P256().NewPrivateKey(d.draw(32)))
	key, message := harness.Must(sm2.NewPrivateKey(peer.Bytes())), d.draw(100)
	d.Write("message", message)
	d.Write("peer.key", append(number(256), wide(peer.Bytes())...))
	d.Write("peer.pub", append(number(256), wide(peer.PublicKey().Bytes()[1:])...))
	d.Write("ephemeral.pub", append(number(256), wide(ephemeral.PublicKey().Bytes()[1:])...))
	r, s, err := sm2.Sign(d.random, &key.PrivateKey, message[:32])
	d.Check(err)
	d.Write("peer.signature", append(r.FillBytes(make([]byte, 64)), s.FillBytes(make([]byte, 64))...))
	sealed := harness.Must(sm2.Encrypt(d.random, &key.PublicKey, message, nil))
	d.Write("peer.cipher", slices.Concat(wide(sealed[1:65]), sealed[65:97], number(100), sealed[97:]))

	decrypted := func(name string) []byte {
		c := d.Read(name)
		return harness.Must(sm2.Decrypt(key, slices.Concat([]byte{4}, d.narrow(c), c[128:160], c[164:])))
	}
	return func() {
		pair := d.narrow(d.Read("signature"))
		r, s := new(big.Int).SetBytes(pair[:32]), new(big.Int).SetBytes(pair[32:])
		der := harness.Must(asn1.Marshal([]*big.Int{r, s}))
		if !sm2.VerifyASN1WithSM2(harness.Must(sm2.NewPublicKey(d.point("sign.pub"))), []byte("alice"), message, der) {
			d.T.Error("gmsm rejects the signature")
		}
		d.want("message", decrypted("cipher"))
		d.wantKey("epk.key", decrypted("epk.wrapped"))
		d.wantKey("ipk.key", decrypted("ipk.wrapped"))
		d.want("isk.key", d.Read("ipk.key"))
		ours := harness.Must(ecdh.P256().NewPublicKey(d.point("encrypt.pub")))
		for _, role := range []string{"sponsor", "responder"} {
			shared := harness.Must(peer.SM2MQV(ephemeral, ours, harness.Must(ecdh.P256().NewPublicKey(d.point(role+".pub")))))
			d.wantKey(role+".key", harness.Must(shared.SM2SharedKey(role == "sponsor", 16, peer.PublicKey(), ours, []byte("bob"), []byte("alice"))))
		}
	}
}

func (d *device) prepareRSA() func() {
	d.Write("number", append([]byte{0}, d.draw(255)...))
	fields := func(name string, widths ...int) (numbers []*big.Int) {
		rest := d.Read(name)[4:]
		for _, width := range widths {
			numbers, rest = append(numbers, new(big.Int).SetBytes(rest[:width])), rest[width:]
		}
		return numbers
	}
	return func() {
		public, root := fields("rsa.pub", 256, 256), new(big.Int).SetBytes(d.Read("rsa.root"))
		d.want("number", root.Exp(root, public[1], public[0]).FillBytes(make([]byte, 256)))
		f := fields("rsa.key", 256, 256, 256, 128, 128, 128, 128, 128)
		key := &rsa.PrivateKey{
			PublicKey: rsa.PublicKey{N: f[0], E: int(f[1].Int64())}, D: f[2], Primes: f[3:5],
			Precomputed: rsa.PrecomputedValues{Dp: f[5], Dq: f[6], Qinv: f[7]},
		}
		d.Check(key.Validate())
		d.wantKey("rsa.epk.key", harness.Must(key.Decrypt(nil, d.Read("rsa.epk.wrapped"), nil)))
		d.wantKey("rsa.ipk.key", harness.Must(key.Decrypt(nil, d.Read("rsa.ipk.wrapped"), nil)))
		d.want("rsa.isk.key", d.Read("rsa.ipk.key"))
	}
}

func (d *device) prepareSymmetric() func() {
	keys, iv := d.draw(32), d.draw(16)
	d.Write("key", keys)
	d.Write("iv", iv)
	return func() {
		key, message, zeros := keys[:16], d.Read("message")[:96], make([]byte, 16)
		block := harness.Must(sm4.NewCipher(key))
		for name, wanted := range map[string][]byte{
			"ecb":    blocks(smcipher.NewECBEncrypter(block), message),
			"cbc":    blocks(cipher.NewCBCEncrypter(block, iv), message),
			"xts":    blocks(harness.Must(smcipher.NewGBXTSEncrypter(sm4.NewCipher, key, keys[16:], iv)), message),
			"cfb":    streamed(cipher.NewCFBEncrypter(block, iv), message), //nolint:staticcheck // SDF has this mode
			"ofb":    streamed(cipher.NewOFB(block, iv), message),          //nolint:staticcheck // and this one
			"ctr":    streamed(cipher.NewCTR(block, iv), message),
			"eea3":   streamed(harness.Must(zuc.NewCipher(key, iv)), message),
			"gcm":    harness.Must(cipher.NewGCM(block)).Seal(nil, iv[:12], message, key[:7]),
			"gcm16":  harness.Must(cipher.NewGCMWithNonceSize(block, 16)).Seal(nil, iv, message, key[:7]),
			"ccm":    harness.Must(smcipher.NewCCM(block)).Seal(nil, iv[:12], message, key[:7]),
			"mac":    blocks(cipher.NewCBCEncrypter(block, zeros), message)[80:],
			"mac.iv": blocks(cipher.NewCBCEncrypter(block, iv), message)[80:],
			"eia3":   sum(harness.Must(zuc.NewHash(key, iv)), message),
		} {
			d.want(name, wanted)
		}
		for name, h := range map[string]func() hash.Hash{"sm3": sm3.New, "sha1": sha1.New, "sha256": sha256.New} {
			d.want(name, sum(h(), message))
			d.want(name+".hmac", sum(hmac.New(h, key), message))
		}
		kek := harness.Must(sm4.NewCipher(d.kek))
		short, long := blocks(smcipher.NewECBDecrypter(kek), d.Read("ecb.wrapped")), blocks(cipher.NewCBCDecrypter(kek, zeros), d.Read("cbc.wrapped"))
		d.wantKey("ecb.key", short)
		d.want("ecb.hmac", sum(hmac.New(sm3.New, short), message))
		d.want("cbc.hmac", sum(hmac.New(sm3.New, long), message))
		if bytes.Equal(d.Read("ecb.guess"), short) {
			d.T.Error("the stored key of an index decrypts what its KEK has wrapped")
		}
	}
}
