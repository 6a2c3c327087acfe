package keyfile

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io"

	"github.com/warphsm/warphsm/internal/textfile"
)

// This file reads binary data that travel as text.

var pemStart = []byte("-----BEGIN ")

// textOf returns a file as UTF-8, if a byte-order mark says that it is something else.
func textOf(saved []byte) []byte {
	text, _ := io.ReadAll(textfile.Decode(bytes.NewReader(saved)))
	return text
}

// DecodeHex reads hex as tools print it: in either case, behind 0x, or broken by colons and spaces.
func DecodeHex(text []byte) ([]byte, error) {
	digits := bytes.ReplaceAll(bytes.Join(bytes.Fields(text), nil), []byte(":"), nil)
	return hex.AppendDecode(nil, bytes.TrimPrefix(bytes.ToLower(digits), []byte("0x")))
}

// DecodeBase64 reads base64 that white space may break.
func DecodeBase64(text []byte) ([]byte, error) {
	return base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(text), nil))
}

// Binary returns the bytes that a file spells in hex or base64, and any other file as it is.
func Binary(saved []byte) []byte {
	if bytes.ContainsFunc(textOf(saved[:min(len(saved), 64)]), func(r rune) bool { return r > '~' }) {
		return saved
	}
	text := textOf(saved)
	for _, decode := range []func([]byte) ([]byte, error){DecodeHex, DecodeBase64} {
		if data, err := decode(text); err == nil && len(data) > 0 {
			return data
		}
	}
	return saved
}

// eachBlock visits the PEM blocks in a text.
func eachBlock(text []byte, visit func(*pem.Block) error) error {
	// encoding/pem wants LF and no indent, and passes over a damaged block in silence.
	var rest []byte
	for line := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c == '\r' || c == '\n' || c == '\ufeff' }) {
		rest = append(append(rest, bytes.TrimSpace(line)...), '\n')
	}
	for range bytes.Count(rest, pemStart) {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return errors.New("a PEM block is cut off or damaged")
		}
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

// Message returns the DER of a PKCS#7 message that is saved as BER, PEM, hex or base64.
func Message(saved []byte) ([]byte, error) {
	value, err := decode(Binary(saved))
	if err != nil && bytes.Contains(textOf(saved), pemStart) {
		err = eachBlock(textOf(saved), func(block *pem.Block) (err error) {
			if value != nil {
				return errors.New("the file holds several PEM blocks, and not one message")
			}
			value, err = decode(block.Bytes)
			return err
		})
	}
	if errors.Is(err, ErrNotAKey) || err == nil && !contentInfo.fits(value) {
		return nil, errors.New("this is not a PKCS#7 message")
	} else if err != nil {
		return nil, err
	}
	return value.der(), nil
}
