package main

import (
	"math/big"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/mechanisms/eta"
)

func FuzzParsePoints(f *testing.F) {
	for _, seed := range []string{"1 2 3 4", "0x0 0XaB\t00c f", "0x 1 2 3", "1 2 3", strings.Repeat("f", 307) + " 1 1 1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		points := make([]byte, pairingLineSize)
		if parsePoints(points, []byte(line)) != nil {
			return
		}
		for i, field := range strings.Fields(line) {
			want, ok := new(big.Int).SetString(strings.TrimPrefix(strings.ToLower(field), "0x"), 16)
			if got := new(big.Int).SetBytes(points[i*eta.ElementSize:][:eta.ElementSize]); !ok || got.Cmp(want) != 0 {
				t.Errorf("%q was read as %x", field, got)
			}
		}
	})
}
