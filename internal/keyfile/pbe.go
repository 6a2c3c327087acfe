package keyfile

import (
	"crypto/cipher"
	"crypto/des"
	"crypto/rc4"
	"crypto/sha1"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"hash"
	"slices"

	"github.com/emmansun/gmsm/padding"
	"github.com/emmansun/gmsm/pkcs"
	"golang.org/x/text/encoding/unicode"
)

// Limits on the work that a file can ask for before its password is known to be right.
const (
	maxIterations   = 10_000_000
	maxScryptBlocks = 1 << 23 // N·r·p, which is at most 1 GiB
	// Scrypt hashes its salt again for each 32 of 128·r·p bytes (RFC 7914, section 6).
	maxScryptSalting = 1 << 30
)

const oidScrypt = "1.3.6.1.4.1.11591.4.11"

// pkcs12Ciphers are the schemes of RFC 7292, appendix C, that BouncyCastle and OpenSSL 1.1 use.
// Those with no block cipher are RC4.
var pkcs12Ciphers = map[string]struct {
	keySize int
	block   func(key []byte) (cipher.Block, error)
}{
	"1.2.840.113549.1.12.1.1": {16, nil},
	"1.2.840.113549.1.12.1.2": {5, nil},
	"1.2.840.113549.1.12.1.3": {24, des.NewTripleDESCipher},
	"1.2.840.113549.1.12.1.4": {16, func(key []byte) (cipher.Block, error) { return des.NewTripleDESCipher(slices.Concat(key, key[:8])) }},
	"1.2.840.113549.1.12.1.5": {16, newRC2},
	"1.2.840.113549.1.12.1.6": {5, newRC2},
}

// decrypt opens ASN.1 that is encrypted under the password.
func (r *reader) decrypt(scheme *node, ciphertext []byte) ([]byte, error) {
	var algorithm pkix.AlgorithmIdentifier
	if _, err := asn1.Unmarshal(scheme.der(), &algorithm); err != nil {
		return nil, ErrNotAKey
	}
	open, err := r.decrypter(algorithm)
	if err != nil {
		return nil, err
	}
	password, err := r.password()
	if err != nil {
		return nil, err
	}
	plain, err := open(password, ciphertext)
	// One wrong password in 256 gives valid padding.
	if errors.Is(err, pkcs.ErrPBEDecryption) || err == nil && (len(plain) == 0 || plain[0] != 0x30 || !isASN1(plain)) {
		return nil, ErrPassword
	}
	return plain, err
}

type decryptFunc func(password, ciphertext []byte) ([]byte, error)

func (r *reader) decrypter(algorithm pkix.AlgorithmIdentifier) (decryptFunc, error) {
	if pkcs.IsPBES2(algorithm) || pkcs.IsSMPBES(algorithm) {
		var params pkcs.PBES2Params
		if _, err := asn1.Unmarshal(algorithm.Parameters.FullBytes, &params); err != nil {
			return nil, fmt.Errorf("the encryption's parameters are damaged: %w", err)
		}
		_, err := readCost(params.KeyDerivationFunc)
		return withoutParameters(params.Decrypt), err
	}
	if pkcs.IsPBES1(algorithm) {
		_, err := readCost(algorithm)
		return withoutParameters((&pkcs.PBES1{Algorithm: algorithm}).Decrypt), err
	}
	return r.pkcs12Decrypter(algorithm)
}

func withoutParameters(decrypt func(password, ciphertext []byte) ([]byte, pkcs.KDFParameters, error)) decryptFunc {
	return func(password, ciphertext []byte) ([]byte, error) {
		plain, _, err := decrypt(password, ciphertext)
		return plain, err
	}
}

// A cost is how the parameters of every key derivation here begin. Only scrypt has the last two.
type cost struct {
	Salt        []byte
	Iterations  int
	BlockSize   int `asn1:"optional"`
	Parallelism int `asn1:"optional"`
}

func readCost(kdf pkix.AlgorithmIdentifier) (c cost, err error) {
	if _, err := asn1.Unmarshal(kdf.Parameters.FullBytes, &c); err != nil {
		return c, fmt.Errorf("the key derivation's parameters are damaged: %w", err)
	}
	switch blocks := float64(c.BlockSize) * float64(c.Parallelism); {
	case kdf.Algorithm.String() != oidScrypt:
	case blocks*float64(c.Iterations) > maxScryptBlocks:
		return c, errors.New("the file's scrypt parameters ask for more than the limit of 1 GiB")
	case blocks*4*float64(len(c.Salt)) > maxScryptSalting:
		return c, fmt.Errorf("with its salt of %d bytes, the file's scrypt parameters ask for more than the limit of 1 GiB", len(c.Salt))
	}
	return c, c.check()
}

func (c cost) check() error {
	if c.Iterations < 1 || c.Iterations > maxIterations {
		return fmt.Errorf("the file asks for %d iterations of its key derivation, and the limit is %d", c.Iterations, maxIterations)
	}
	return nil
}

func (r *reader) pkcs12Decrypter(algorithm pkix.AlgorithmIdentifier) (decryptFunc, error) {
	scheme, known := pkcs12Ciphers[algorithm.Algorithm.String()]
	if !known {
		return nil, fmt.Errorf("the encryption scheme %v is not supported", algorithm.Algorithm)
	}
	c, err := readCost(algorithm)
	return func(password, ciphertext []byte) ([]byte, error) {
		secret := bmpString(password)
		if r.noPassword {
			secret = nil
		}
		key := c.pkcs12Key(sha1.New, deriveKey, secret, scheme.keySize)
		if scheme.block == nil {
			stream, _ := rc4.NewCipher(key)
			plain := make([]byte, len(ciphertext))
			stream.XORKeyStream(plain, ciphertext)
			return plain, nil
		}
		block, err := scheme.block(key)
		if err != nil {
			return nil, err
		}
		size := block.BlockSize()
		if len(ciphertext)%size != 0 {
			return nil, errors.New("the encrypted data are damaged")
		}
		plain := make([]byte, len(ciphertext))
		cipher.NewCBCDecrypter(block, c.pkcs12Key(sha1.New, deriveIV, secret, size)).CryptBlocks(plain, ciphertext)
		if plain, err = padding.NewPKCS7Padding(uint(size)).Unpad(plain); err != nil {
			return nil, ErrPassword
		}
		return plain, nil
	}, err
}

// bmpString is a password as RFC 7292, B.1 wants it: UTF-16, with a zero at the end.
func bmpString(password []byte) []byte {
	encoded, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes(password)
	return append(encoded, 0, 0)
}

// The purposes of pkcs12Key.
const (
	deriveKey byte = iota + 1
	deriveIV
	deriveMAC
)

// pkcs12Key is the derivation of RFC 7292, B.2.
func (c cost) pkcs12Key(newHash func() hash.Hash, purpose byte, password []byte, size int) []byte {
	h := newHash()
	v := h.BlockSize()
	input := slices.Concat(fillBlocks([]byte{purpose}, v), fillBlocks(c.Salt, v), fillBlocks(password, v))
	var key []byte
	for len(key) < size {
		sum := slices.Clone(input)
		for range c.Iterations {
			h.Reset()
			h.Write(sum)
			sum = h.Sum(sum[:0])
		}
		key = append(key, sum...)
		addend := fillBlocks(sum, v)
		for block := range slices.Chunk(input[v:], v) {
			carry := 1
			for i := v - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return key[:size]
}

// fillBlocks repeats a pattern until it fills a whole number of blocks.
func fillBlocks(pattern []byte, blockSize int) []byte {
	filled := make([]byte, (len(pattern)+blockSize-1)/blockSize*blockSize)
	for i := range filled {
		filled[i] = pattern[i%len(pattern)]
	}
	return filled
}
