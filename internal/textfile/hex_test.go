package textfile

import (
	"bytes"
	"encoding/hex"
	"testing"
)

func checkHex(t *testing.T, text []byte) {
	t.Helper()
	if got := AppendHex([]byte("0x"), text); string(got) != "0x"+hex.EncodeToString(text) {
		t.Fatalf("%x became %s", text, got)
	}
	got := make([]byte, len(text)/2)
	if want, err := hex.AppendDecode(nil, text); ParseHex(got, text) != (err == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%q became %x, and package hex says %x, %v", text, got, want, err)
	}
}

func TestHexAgreesOnEachByteInEachPlace(t *testing.T) {
	const digits = "09afAF18beBE27cdCD3645"
	for place := range digits {
		for b := range 256 {
			text := []byte(digits)
			text[place] = byte(b)
			checkHex(t, text)
			checkHex(t, text[:place+1])
		}
	}
}

func FuzzHex(f *testing.F) {
	f.Add([]byte("0123456789abcdefAB"))
	f.Fuzz(checkHex)
}
