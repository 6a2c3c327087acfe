package cipherfile

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

const (
	headerSize = len(Magic) + NonceSize
	sealedSize = ChunkSize + TagSize
)

func testGCM() (seal, open GCM) {
	block, _ := aes.NewCipher(make([]byte, 16))
	gcm, _ := cipher.NewGCM(block)
	seal = func(out, nonce, additional, in []byte) (int, error) {
		return len(gcm.Seal(out[:0], nonce, in, additional)), nil
	}
	return seal, func(out, nonce, additional, in []byte) (int, error) {
		plain, err := gcm.Open(out[:0], nonce, in, additional)
		return len(plain), err
	}
}

func sealed(t testing.TB, size int) (plain, file []byte) {
	plain = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(plain)
	var out bytes.Buffer
	seal, _ := testGCM()
	if err := Seal(&out, iotest.HalfReader(bytes.NewReader(plain)), seal); err != nil {
		t.Fatal(err)
	}
	return plain, out.Bytes()
}

func TestChunksOpenWhateverTheLength(t *testing.T) {
	_, open := testGCM()
	for _, size := range []int{0, 1, ChunkSize - 1, ChunkSize, ChunkSize + 1, 3 * ChunkSize} {
		plain, file := sealed(t, size)
		var out bytes.Buffer
		if err := Open(&out, iotest.HalfReader(bytes.NewReader(file)), open); err != nil || !bytes.Equal(out.Bytes(), plain) {
			t.Errorf("%d bytes came back as %d, %v", size, out.Len(), err)
		}
		if want := headerSize + size + (size/ChunkSize+1)*TagSize; len(file) != want || !IsChunked(file) {
			t.Errorf("%d bytes became %d, not %d", size, len(file), want)
		}
	}
}

func TestChangedChunksAreRefused(t *testing.T) {
	plain, file := sealed(t, 2*ChunkSize)
	_, other := sealed(t, 2*ChunkSize)
	chunk := func(file []byte, i int) []byte { return file[headerSize+i*sealedSize:][:sealedSize] }
	header, last := file[:headerSize], file[headerSize+2*sealedSize:]
	// With this nonce, the second chunk's is that of a first.
	shifted := slices.Concat(header[:headerSize-1], []byte{header[headerSize-1] ^ 1})
	changes := [][]byte{
		slices.Concat(header, chunk(file, 1), chunk(file, 0), last),
		slices.Concat(header, chunk(file, 0), last),
		slices.Concat(header, chunk(file, 0), chunk(other, 1), last),
		slices.Concat(shifted, chunk(file, 1), chunk(file, 0), last),
		slices.Concat(file, []byte{0}),
	}
	for _, at := range []int{0, 1, headerSize - 1, headerSize, headerSize + 99, headerSize + sealedSize, headerSize + sealedSize + TagSize, len(file) - TagSize, len(file) - 1} {
		flipped := slices.Clone(file)
		flipped[at] ^= 1
		changes = append(changes, flipped, file[:at])
	}
	_, open := testGCM()
	for i, changed := range changes {
		var out bytes.Buffer
		if err := Open(&out, bytes.NewReader(changed), open); err == nil || !bytes.HasPrefix(plain, out.Bytes()) {
			t.Errorf("change %d gave %d bytes and %v", i, out.Len(), err)
		}
	}
}

func TestAFailedReadIsNotTheEnd(t *testing.T) {
	seal, _ := testGCM()
	if err := Seal(io.Discard, iotest.TimeoutReader(bytes.NewReader(make([]byte, 3*ChunkSize))), seal); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func FuzzCiphertexts(f *testing.F) {
	plain, file := sealed(f, 40)
	f.Add(file)
	f.Add(MarshalSM9(1, make([]byte, 100)))
	_, open := testGCM()
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		if Open(&out, bytes.NewReader(data), open) == nil && !bytes.Equal(out.Bytes(), plain) {
			t.Fatalf("a forgery opens to %x", &out)
		}
		ParseSM9(0, data)
		ParsePoint(data)
		FromC1C2C3(slices.Clone(data))
	})
}
