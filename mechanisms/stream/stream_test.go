package stream_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/warphsm/warphsm/mechanisms/stream"
)

// mixedStream is long enough to be scouted. Messages of zeros look like streams themselves.
func mixedStream(fill func([]byte)) []byte {
	data, source := make([]byte, 6<<20), rand.New(rand.NewPCG(1, 2))
	fill(data)
	for at := 0; at+4 < len(data); {
		length := source.IntN(2 << source.IntN(15))
		binary.LittleEndian.PutUint32(data[at:], uint32(length))
		at += 4 + length
	}
	return data
}

func FuzzPrefixed(f *testing.F) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	f.Add([]byte{})
	f.Add([]byte{0, 0, 0, 0, 1, 0, 0, 0, 'a', 2, 0, 0, 0, 'b'})
	f.Add([]byte{255, 255, 255, 255, 1})
	f.Add(append(bytes.Repeat([]byte{2, 0, 0, 0, 'a', 'b'}, 20_000), 1, 0, 0, 0, 'c', 2, 0))
	for _, filler := range []func([]byte){func([]byte) {}, func(b []byte) { _, _ = rand.NewChaCha8([32]byte{}).Read(b) }} {
		f.Add(mixedStream(filler))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want [][]byte
		left := data
		for len(left) >= 4 && int(binary.LittleEndian.Uint32(left)) <= len(left)-4 {
			end := 4 + binary.LittleEndian.Uint32(left)
			want, left = append(want, left[4:end]), left[end:]
		}
		if items, size := stream.Prefixed.Count(data); items != len(want) || size != len(data)-len(left) {
			t.Fatalf("counted %d items in %d bytes, want %d in %d", items, size, len(want), len(data)-len(left))
		}
		for len(want) > 0 {
			run := stream.Prefixed.Next(data)
			column, items, rest := run.Column, run.Items, run.Rest
			if items == 0 || items > len(want) {
				t.Fatalf("a run has %d of the last %d items", items, len(want))
			}
			for i := range items {
				if !bytes.Equal(column.At(i), want[i]) {
					t.Fatalf("item %d is %x, want %x", i, column.At(i), want[i])
				}
			}
			data, want = rest, want[items:]
		}
	})
}

func TestSpoolKeepsItsBytesAsItGrows(t *testing.T) {
	var spool stream.Spool
	for range 2 {
		var want []byte
		for size := 1; size < 4<<20; size *= 3 {
			part := bytes.Repeat([]byte{byte(size)}, size)
			if err := spool.Append(part); err != nil {
				t.Fatal(err)
			}
			spool.Drop(size / 4)
			if want = append(want, part...)[size/4:]; !bytes.Equal(spool.Bytes(), want) {
				t.Fatalf("the spool is wrong at %d bytes", len(want))
			}
		}
		spool.Free()
	}
}
