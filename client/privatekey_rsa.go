package client

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"io"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/der"
)

type hashNames struct {
	mechanism ck.Mechanism
	mgf       uint64
	oid       asn1.ObjectIdentifier
}

func nistHash(number int) asn1.ObjectIdentifier {
	return asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, number}
}

var hashes = map[crypto.Hash]hashNames{
	crypto.SHA1:     {ck.SHA1, ck.MGF1SHA1, asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}},
	crypto.SHA224:   {ck.SHA224, ck.MGF1SHA224, nistHash(4)},
	crypto.SHA256:   {ck.SHA256, ck.MGF1SHA256, nistHash(1)},
	crypto.SHA384:   {ck.SHA384, ck.MGF1SHA384, nistHash(2)},
	crypto.SHA512:   {ck.SHA512, ck.MGF1SHA512, nistHash(3)},
	crypto.SHA3_224: {ck.SHA3_224, ck.MGF1SHA3_224, nistHash(7)},
	crypto.SHA3_256: {ck.SHA3_256, ck.MGF1SHA3_256, nistHash(8)},
	crypto.SHA3_384: {ck.SHA3_384, ck.MGF1SHA3_384, nistHash(9)},
	crypto.SHA3_512: {ck.SHA3_512, ck.MGF1SHA3_512, nistHash(10)},
}

func namesOf(hash crypto.Hash) (hashNames, error) {
	names, ok := hashes[hash]
	if !ok {
		return names, ck.MechanismParamInvalid.Errorf("the token has no RSA with %v", hash)
	}
	return names, nil
}

// words lays out a C structure whose fields each take a word.
func words(fields ...uint64) (structure []byte) {
	for _, field := range fields {
		structure = binary.NativeEndian.AppendUint64(structure, field)
	}
	return structure
}

// An RSAKey takes the options of package rsa.
type RSAKey struct{ *tokenKey }

// Sign signs a digest, by PSS or by PKCS #1 v1.5.
func (k *RSAKey) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	public := k.public.(*rsa.PublicKey)
	call, input, err := rsaSigning(public, digest, opts)
	if err != nil {
		return nil, err
	}
	// No batch takes a digest for PSS, but the library joins such calls itself.
	if call.Mechanism == ck.RSAPKCS {
		if signature := k.signInBatch(k.messages, input, bytes.Clone); signature != nil {
			return signature, nil
		}
	}
	return k.sign(call, input, public.Size())
}

// rsaSigning returns the mechanism for opts, and its input.
func rsaSigning(public *rsa.PublicKey, digest []byte, opts crypto.SignerOpts) (call ck.Call, input []byte, err error) {
	if opts == nil {
		return call, nil, ck.MechanismParamInvalid.Errorf("an RSA signature needs options that name its hash")
	}
	hash := opts.HashFunc()
	pss, isPSS := opts.(*rsa.PSSOptions)
	if !isPSS && (hash == 0 || hash == crypto.MD5SHA1) {
		return ck.Call{Mechanism: ck.RSAPKCS}, digest, nil
	}
	names, err := namesOf(hash)
	if err != nil {
		return call, nil, err
	} else if len(digest) != hash.Size() {
		return call, nil, ck.DataLenRange.Errorf("a digest of %v has %d bytes, not %d", hash, hash.Size(), len(digest))
	}
	if !isPSS {
		return ck.Call{Mechanism: ck.RSAPKCS}, der.Of(struct {
			Algorithm pkix.AlgorithmIdentifier
			Digest    []byte
		}{pkix.AlgorithmIdentifier{Algorithm: names.oid, Parameters: asn1.NullRawValue}, digest}), nil
	}
	salt := pss.SaltLength
	switch salt {
	case rsa.PSSSaltLengthEqualsHash:
		salt = hash.Size()
	case rsa.PSSSaltLengthAuto:
		salt = (public.N.BitLen()+6)/8 - 2 - hash.Size()
	}
	return ck.Call{Mechanism: ck.RSAPKCSPSS, Param: words(uint64(names.mechanism), names.mgf, uint64(salt))}, digest, nil
}

// Decrypt decrypts by OAEP or by PKCS #1 v1.5. With the latter, bad padding gives a synthetic message and no error.
func (k *RSAKey) Decrypt(_ io.Reader, ciphertext []byte, opts crypto.DecrypterOpts) ([]byte, error) {
	switch opts := opts.(type) {
	case nil:
		return k.decrypt(ck.Call{Mechanism: ck.RSAPKCS}, ciphertext)
	case *rsa.PKCS1v15DecryptOptions: //nolint:staticcheck // crypto/tls passes it
		// The length of a synthetic message tells nothing.
		plain, err := k.decrypt(ck.Call{Mechanism: ck.RSAPKCS}, ciphertext)
		if err == nil && opts.SessionKeyLen > 0 && len(plain) != opts.SessionKeyLen {
			plain = make([]byte, opts.SessionKeyLen)
			_, err = rand.Read(plain)
		}
		return plain, err
	case *rsa.OAEPOptions:
		names, err := namesOf(opts.Hash)
		mask, maskErr := namesOf(cmp.Or(opts.MGFHash, opts.Hash))
		if err = cmp.Or(err, maskErr); err != nil {
			return nil, err
		}
		var p pins
		defer p.Unpin()
		label := p.tagged(ck.DataSpecified, opts.Label)
		param := words(uint64(names.mechanism), mask.mgf, uint64(label.tag), uint64(label.address), uint64(label.length))
		return k.decrypt(ck.Call{Mechanism: ck.RSAPKCSOAEP, Param: param}, ciphertext)
	}
	return nil, ck.MechanismParamInvalid.Errorf("%T is not an option of RSA decryption", opts)
}
