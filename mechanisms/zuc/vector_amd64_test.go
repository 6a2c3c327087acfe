//go:build !purego

package zuc

import (
	"bytes"
	"testing"

	"github.com/emmansun/gmsm/zuc"
	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/mechanisms"
)

// TestEachPathAgreesWithGmsm has messages of any number of bits, in parts of any size.
func TestEachPathAgreesWithGmsm(t *testing.T) {
	defer func(has bool) { hasVectors = has }(hasVectors)
	if !hasVectors {
		t.Log("this processor cannot run the VBMI assembly")
	}
	for _, hasVectors = range []bool{hasVectors, false} {
		rapid.Check(t, func(t *rapid.T) {
			draw := func(least, most int) []byte { return rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes") }
			key, count, bearer, direction := draw(16, 16), rapid.Uint32().Draw(t, "count"), draw(1, 1)[0]%32, draw(1, 1)[0]%2
			fields, spare := []byte{byte(count >> 24), byte(count >> 16), byte(count >> 8), byte(count), bearer, direction}, draw(1, 1)[0]%8
			cipher := must(startEEA3(&mechanisms.Key{Value: key}, fields))
			tagger := must(startEIA3(&mechanisms.Key{Value: key}, append(fields, spare)))
			var message, got []byte
			for _, size := range rapid.SliceOfN(rapid.IntRange(0, 3*stride), 1, 5).Draw(t, "parts") {
				part, out := draw(size, size), make([]byte, size)
				must(cipher.Update(out, part))
				must(tagger.Update(nil, part))
				message, got = append(message, part...), append(got, out...)
			}
			want, tag := make([]byte, len(message)), make([]byte, tagSize)
			must(zuc.NewEEACipher(key, count, uint32(bearer), uint32(direction))).XORKeyStream(want, message)
			must(tagger.Final(tag, nil))
			wantTag := must(zuc.NewEIAHash(key, count, uint32(bearer), uint32(direction))).Finish(message, max(0, 8*len(message)-int(spare)))
			if !bytes.Equal(got, want) || !bytes.Equal(tag, wantTag) {
				t.Fatalf("got %x and %x, not %x and %x", got, tag, want, wantTag)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
