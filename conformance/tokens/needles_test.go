package tokens

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"hash"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/sm3"
	"github.com/emmansun/gmsm/sm4"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
	oursm4 "github.com/warphsm/warphsm/mechanisms/sm4"
)

// needles finds any 8-byte piece of some secrets, in each form that the arithmetic gives them.
type needles struct {
	names map[uint64]string
	maybe []bool // by a piece's low bits
	// prefix goes before the names that are added.
	prefix string
}

func newNeedles() *needles { return &needles{names: map[uint64]string{}, maybe: make([]bool, 1<<20)} }

// addWord leaves out a word that could be there by chance, such as the top of a short number.
func (n *needles) addWord(name string, word uint64) {
	if distinct := slices.Compact(slices.Sorted(slices.Values(binary.BigEndian.AppendUint64(nil, word)))); len(distinct) >= 7 {
		n.names[word], n.maybe[word%(1<<20)] = n.prefix+name, true
	}
}

// add cuts a secret from its end, as limbs cut a number.
func (n *needles) add(name string, secret []byte) {
	for piece := range slices.Chunk(secret[len(secret)%8:], 8) {
		n.addWord(name, binary.LittleEndian.Uint64(piece))
		n.addWord(name, binary.BigEndian.Uint64(piece))
	}
}

// addWords adds a state of 32-bit words, in either byte order.
func (n *needles) addWords(name string, words []uint32) {
	for i := 1; i < len(words); i++ {
		a, b := uint64(words[i-1]), uint64(words[i])
		n.add(name, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, a<<32|b), b<<32|a))
	}
}

// addScalar adds a number as it is and in Montgomery form, in limbs of 64 and of 52 bits.
func (n *needles) addScalar(name string, x, order *big.Int) {
	for _, shift := range []int{0, 64 * len(order.Bits()), 260} {
		form := new(big.Int).Lsh(x, uint(shift))
		n.add(name, form.Mod(form, order).Bytes())
		for range 4 {
			n.addWord(name, form.Uint64()%(1<<52))
			form.Rsh(form, 52)
		}
	}
}

// addField adds an array that an implementation keeps to itself.
func (n *needles) addField(name string, holder any, field string) {
	array := reflect.ValueOf(holder).Elem().FieldByName(field)
	n.addWords(name, unsafe.Slice((*uint32)(array.Addr().UnsafePointer()), array.Type().Size()/4))
}

var curveOfSize = map[int]elliptic.Curve{32: elliptic.P256(), 48: elliptic.P384(), 66: elliptic.P521()}

func (n *needles) addKey(key ck.Template) {
	number, _ := key.Ulong(ck.KeyTypeAttr)
	value, _ := key.Get(ck.Value)
	d := new(big.Int).SetBytes(value)
	switch kind := ck.KeyType(number); kind {
	case ck.KeyEC:
		curve := curveOfSize[len(value)].Params()
		n.addScalar(curve.Name, d, curve.N)
	case ck.KeySM2:
		order := sm2.P256().Params().N
		n.addScalar("SM2", d, order)
		n.addScalar("(1+d)^-1", d.ModInverse(d.Add(d, big.NewInt(1)), order), order)
	case ck.KeyECEdwards:
		if len(value) == ed25519.SeedSize {
			n.addEd25519(value)
		} else {
			n.add("Ed448", slices.Concat(value, sha3.SumSHAKE256(value, 2*len(value))))
		}
	case ck.KeyRSA:
		n.addRSA(key)
	case ck.KeySM4:
		block, _ := sm4.NewCipher(value)
		n.addField("SM4 round keys", block, "enc")
		vectors := make([]byte, oursm4.MemorySize) // with GFNI they lie in another field, beside the powers of H
		oursm4.New(vectors, value)
		n.add("SM4 round keys", vectors)
		n.addCipher("SM4", value, block)
	case ck.KeyAES:
		block, _ := aes.NewCipher(value)
		n.addField("AES round keys", block, "enc")
		n.addField("AES inverse round keys", block, "dec")
		if gcm, _ := cipher.NewGCM(block); reflect.ValueOf(gcm).Elem().FieldByName("productTable").IsValid() {
			n.addField("GHASH key", gcm, "productTable")
		}
		n.addCipher("AES", value, block)
	case ck.KeyGenericSecret, ck.KeyHKDF:
		n.addHMAC(value)
	default:
		n.add(kind.String(), value)
	}
}

func (n *needles) addCipher(name string, key []byte, block cipher.Block) {
	h := make([]byte, block.BlockSize())
	block.Encrypt(h, h)
	n.add("GHASH key", h)
	n.add(name, key)
}

func (n *needles) addEd25519(seed []byte) {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	expanded := sha512.Sum512(seed)
	n.add("Ed25519", seed)
	n.add("Ed25519 prefix", expanded[32:])
	// RFC 8032, 5.1.5.
	scalar := expanded[:32]
	scalar[0], scalar[31] = scalar[0]&248, scalar[31]&63|64
	slices.Reverse(scalar)
	n.add("Ed25519 scalar", scalar)
	n.addScalar("Ed25519 scalar", new(big.Int).SetBytes(scalar), order)
}

func (n *needles) addRSA(key ck.Template) {
	number := func(a ck.Attribute) *big.Int { return new(big.Int).SetBytes(key.Bytes(a)) }
	for _, a := range []ck.Attribute{ck.PrivateExponent, ck.Prime1, ck.Prime2, ck.Exponent1, ck.Exponent2} {
		n.add(a.String(), number(a).Bytes())
	}
	modulus, p, q := number(ck.Modulus), number(ck.Prime1), number(ck.Prime2)
	// What finding the primes goes through.
	n.add("RSA p+q", new(big.Int).Add(p, q).Bytes())
	n.add("RSA p-q", new(big.Int).Sub(p, q).Bytes())
	n.addScalar(ck.Coefficient.String(), number(ck.Coefficient), p)
	n.addScalar(ck.Prime2.String(), q, modulus)
	for _, prime := range []*big.Int{p, q} {
		r := new(big.Int).Lsh(big.NewInt(1), uint(64*len(prime.Bits())))
		n.addScalar("RSA Montgomery constants", r, prime)
		negInverse := -new(big.Int).ModInverse(prime, r).Uint64()
		n.addWord("RSA Montgomery constants", negInverse)
		n.addWord("RSA Montgomery constants", negInverse%(1<<52))
		for rest := new(big.Int).Set(prime); rest.Sign() > 0; rest.Rsh(rest, 52) {
			n.addWord("RSA prime in limbs", rest.Uint64()%(1<<52))
		}
	}
	hashed := sha256.Sum256(number(ck.PrivateExponent).FillBytes(modulus.Bytes()))
	n.addHMAC(hashed[:]) // the key of implicit rejection
}

func (n *needles) addHMAC(key []byte) {
	n.add("HMAC", key)
	for _, start := range []func() hash.Hash{sha1.New, sha256.New, sha512.New, sm3.New} {
		h := start()
		block := make([]byte, h.BlockSize())
		if copy(block, key); len(key) > len(block) {
			h.Write(key)
			clear(block)
			n.add("HMAC", h.Sum(block[:0]))
		}
		for _, mask := range []byte{0x36, 0x5c} {
			pad := bytes.Repeat([]byte{mask}, len(block))
			subtle.XORBytes(pad, pad, block)
			n.add("HMAC pad", pad)
			h.Reset()
			h.Write(pad)
			n.addField("HMAC midstate", h, "h")
		}
	}
}

func (n *needles) search(data []byte, found map[string]int) {
	for i := 0; i+8 <= len(data); i++ {
		if word := binary.LittleEndian.Uint64(data[i:]); n.maybe[word%(1<<20)] && n.names[word] != "" {
			found[n.names[word]]++
		}
	}
}

// inProcess searches all the memory that a child process can write: heaps, stacks and locked pages.
func (n *needles) inProcess(h *harness.Home, pid int) map[string]int {
	maps := h.Read(fmt.Sprintf("/proc/%d/maps", pid))
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	h.Check(err)
	defer memory.Close()
	found, piece, blank := map[string]int{}, make([]byte, 64<<10), make([]byte, 64<<10)
	for line := range strings.Lines(string(maps)) {
		var at, end uint64
		var access string
		h.Check(failure(fmt.Sscanf(line, "%x-%x %s", &at, &end, &access)))
		for ; at < end && access[1] == 'w'; at += uint64(len(piece)) {
			if size, _ := memory.ReadAt(piece[:min(uint64(len(piece)), end-at)], int64(at)); !bytes.Equal(piece[:size], blank[:size]) {
				n.search(piece[:size], found)
			}
		}
	}
	return found
}
