package sm4

import (
	"bytes"
	"crypto/cipher"
	"encoding/hex"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	gmcipher "github.com/emmansun/gmsm/cipher"
	"github.com/emmansun/gmsm/sm4"
)

// engines returns the key on each engine that this processor has, and as gmsm has it.
func engines(tb testing.TB, key []byte) (ours map[string]*Key, theirs cipher.Block) {
	theirs, err := sm4.NewCipher(key)
	if err != nil {
		tb.Fatal(err)
	}
	return map[string]*Key{
		"best":    New(make([]byte, MemorySize), key),
		"library": {newLibraryEngine(make([]byte, MemorySize), key)},
	}, theirs
}

// GB/T 32907, appendix A.
func TestWorkedExamples(t *testing.T) {
	if newVectorEngine(make([]byte, MemorySize), make([]byte, KeySize)) == nil {
		t.Log("this processor cannot run the GFNI assembly")
	}
	key, _ := hex.DecodeString("0123456789abcdeffedcba9876543210")
	ours, _ := engines(t, key)
	for name, k := range ours {
		block := bytes.Clone(key)
		k.Encrypt(block, block)
		if got := hex.EncodeToString(block); got != "681edf34d206965e86b3e94f536e4246" {
			t.Errorf("%s: one encryption gives %s", name, got)
		}
	}
	// CBC over zeros encrypts its IV again and again.
	zeros := make([]byte, 1_000_000*BlockSize)
	cipher.NewCBCEncrypter(ours["best"], key).CryptBlocks(zeros, zeros)
	if got := hex.EncodeToString(zeros[len(zeros)-BlockSize:]); got != "595298c7c6fd271f0402f804c33d3f66" {
		t.Errorf("a million encryptions give %s", got)
	}
}

// allModes run on our cipher and on gmsm's alike. Each works in place, in two parts.
var allModes = map[string]func(b cipher.Block, iv, data []byte){
	"ECB": func(b cipher.Block, _, data []byte) {
		if k, ok := b.(*Key); ok {
			k.EncryptBlocks(data, data)
		} else {
			gmcipher.NewECBEncrypter(b).CryptBlocks(data, data)
		}
	},
	"CBC encrypt": func(b cipher.Block, iv, data []byte) {
		inTwo(cipher.NewCBCEncrypter(b, iv).CryptBlocks, data, len(data)/3&^15)
	},
	"CBC decrypt": func(b cipher.Block, iv, data []byte) {
		inTwo(cipher.NewCBCDecrypter(b, iv).CryptBlocks, data, len(data)/3&^15)
	},
	"CTR": func(b cipher.Block, iv, data []byte) { inTwo(cipher.NewCTR(b, iv).XORKeyStream, data, len(data)/3) },
}

func inTwo(crypt func(dst, src []byte), data []byte, cut int) {
	crypt(data[:cut], data[:cut])
	crypt(data[cut:], data[cut:])
}

var random = rand.NewChaCha8([32]byte{4})

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = random.Read(b)
	return b
}

func TestModesAgreeWithGmsm(t *testing.T) {
	for blocks := 0; blocks < 1700; blocks += 1 + blocks/70*37 {
		ours, theirs := engines(t, randomBytes(KeySize))
		iv, data := randomBytes(BlockSize), randomBytes(blocks*BlockSize)
		copy(iv[blocks%3*4:15], bytes.Repeat([]byte{0xff}, 15)) // so that the counter carries
		for mode, run := range allModes {
			want := bytes.Clone(data)
			run(theirs, iv, want)
			for name, k := range ours {
				got := append(bytes.Clone(data), 0xee)
				run(k, iv, got[:len(data)])
				if !bytes.Equal(got, append(want, 0xee)) {
					t.Fatalf("%s on the %s engine is wrong for %d blocks", mode, name, blocks)
				}
			}
		}
	}
}

func TestGCMAgreesWithGmsm(t *testing.T) {
	for size := 0; size < 20_000; size += 1 + size/8 {
		ours, theirs := engines(t, randomBytes(KeySize))
		nonce, data, additional := randomBytes([]int{12, 1, 16, 300}[size%4]), randomBytes(size), randomBytes(size%601)
		reference, _ := cipher.NewGCMWithNonceSize(theirs, len(nonce))
		want := reference.Seal(nil, nonce, data, additional)
		for name, k := range ours {
			aead, _ := cipher.NewGCMWithNonceSize(k, len(nonce))
			sealed := aead.Seal(nil, nonce, data, additional)
			opened, err := aead.Open(nil, nonce, want, additional)
			if !bytes.Equal(sealed, want) || err != nil || !bytes.Equal(opened, data) {
				t.Fatalf("the %s engine is wrong for %d bytes: %v", name, size, err)
			}
			sealed[size*7%len(sealed)] ^= 1
			if _, err := aead.Open(nil, nonce, sealed, additional); err == nil {
				t.Fatalf("the %s engine opens an altered message of %d bytes", name, size)
			}
		}
	}
}

func TestLibraryCipherLivesInTheGivenMemory(t *testing.T) {
	memory := make([]byte, MemorySize)
	e := newLibraryEngine(memory, randomBytes(KeySize))
	if reflect.ValueOf(e.block).Pointer() != reflect.ValueOf(memory).Pointer() {
		t.Error("the cipher is elsewhere")
	}
	numbers := []reflect.Kind{reflect.Struct, reflect.Array, reflect.Int}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(e.block).Elem()) {
		if !slices.Contains(numbers, field.Type.Kind()) {
			t.Errorf("field %s is a %v, which the garbage collector must see", field.Name, field.Type.Kind())
		}
	}
}
