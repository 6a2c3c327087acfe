package textfile

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// Hex is most of the work on a long list. These take eight digits at a time, one in each byte of a
// word, and leave the last few to package hex.

const eachByte = 0x0101010101010101

// AppendHex is hex.AppendEncode.
func AppendHex(text, data []byte) []byte {
	whole := len(data) &^ 3
	text = slices.Grow(text, 2*len(data))
	for in, out := data, text[len(text):][:2*whole]; len(in) >= 4 && len(out) >= 8; in, out = in[4:], out[8:] {
		x := uint64(binary.LittleEndian.Uint32(in))
		x = (x | x<<16) & 0x0000ffff0000ffff
		x = (x | x<<8) & 0x00ff00ff00ff00ff
		x = (x>>4 | x<<8) & (0x0f * eachByte)
		binary.LittleEndian.PutUint64(out, x+'0'*eachByte+(x+6*eachByte)>>4&eachByte*('a'-'0'-10))
	}
	return hex.AppendEncode(text[:len(text)+2*whole], data[whole:])
}

// ParseHex fills data, and reports whether the text is two hex digits for each of its bytes.
func ParseHex(data, text []byte) bool {
	if len(text) != 2*len(data) {
		return false
	}
	var wrong uint64
	for ; len(text) >= 8 && len(data) >= 4; data, text = data[4:], text[8:] {
		x := binary.LittleEndian.Uint64(text)
		wrong |= x | ^(between(x, '0', '9') | between(x|0x20*eachByte, 'a', 'f'))
		x = x&(0x0f*eachByte) + x>>6&eachByte*9
		x = (x<<4 | x>>8) & 0x00ff00ff00ff00ff
		x = (x | x>>8) & 0x0000ffff0000ffff
		binary.LittleEndian.PutUint32(data, uint32(x|x>>16))
	}
	_, err := hex.Decode(data, text)
	return err == nil && wrong&(0x80*eachByte) == 0
}

// between sets the top bit of each byte that lies in a range, if all of them are ASCII.
func between(x, low, high uint64) uint64 {
	return (x + (0x80-low)*eachByte) &^ (x + (0x7f-high)*eachByte)
}
