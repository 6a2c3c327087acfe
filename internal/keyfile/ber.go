package keyfile

import (
	"bytes"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/internal/der"
)

// BouncyCastle writes BER, which encoding/asn1 refuses. The libraries that read it refuse a whole file for one
// name in the wrong character set, and re-encode certificates. So this reader only finds where values begin and end.

const (
	// maxDepth bounds the stack. A certificate in a PKCS#7 message needs 12.
	maxDepth = 24
	// maxNodes bounds the heap. The longest message, in BouncyCastle's pieces, needs a quarter of it.
	maxNodes = 1 << 18
)

var (
	errCutOff  = errors.New("the file is cut off")
	errTooMany = fmt.Errorf("the file holds more than the limit of %d ASN.1 values", maxNodes)
)

// A node is one ASN.1 value. Its slices are views of the input.
type node struct {
	identifier   byte
	raw, content []byte
	children     []*node
	indefinite   bool
}

const constructed = 0x20

// decode reads a file that is one value.
func decode(data []byte) (*node, error) {
	value, err := readNode(data, 0, new(maxNodes))
	switch {
	case errors.Is(err, errTooMany), errors.Is(err, errCutOff) && bytes.HasPrefix(data, []byte{0x30}):
		return nil, err
	case err != nil || len(bytes.Trim(data[len(value.raw):], " \t\r\n\x00")) > 0:
		return nil, ErrNotAKey
	}
	return value, nil
}

func isASN1(data []byte) bool {
	_, err := decode(data)
	return err == nil
}

// readNode reads the value at the start of data (X.690, 8.1).
func readNode(data []byte, depth int, allowance *int) (*node, error) {
	if *allowance--; *allowance < 0 {
		return nil, errTooMany
	} else if len(data) < 2 {
		return nil, errCutOff
	}
	n, header, size := &node{identifier: data[0], indefinite: data[1] == 0x80}, 2, int64(data[1])
	if depth > maxDepth || data[0]&0x1f == 0x1f || data[1] > 0x84 || n.indefinite && data[0]&constructed == 0 {
		return nil, ErrNotAKey
	}
	if size >= 0x80 {
		header, size = header+int(size&0x7f), 0
		for _, digit := range data[2:min(header, len(data))] {
			size = size<<8 | int64(digit)
		}
	}
	if int64(header)+size > int64(len(data)) {
		return nil, errCutOff
	}
	if !n.indefinite {
		data = data[:header+int(size)]
	}
	n.raw, n.content = data, data[header:]
	for rest := n.content; n.identifier&constructed != 0 && (n.indefinite || len(rest) > 0); {
		if n.indefinite && bytes.HasPrefix(rest, []byte{0, 0}) {
			n.raw = data[:len(data)-len(rest)+2]
			break
		}
		child, err := readNode(rest, depth+1, allowance)
		if err != nil {
			return nil, err
		}
		n.children, rest = append(n.children, child), rest[len(child.raw):]
	}
	return n, nil
}

// der returns the value with definite lengths and its strings whole, and as it came if it had them.
func (n *node) der() []byte {
	if !n.indefinite {
		return n.raw
	} else if typeOf(n) == octetString {
		return der.Of(n.octets())
	}
	var content []byte
	for _, child := range n.children {
		content = append(content, child.der()...)
	}
	return der.Of(asn1.RawValue{Class: int(n.identifier >> 6), Tag: int(n.identifier & 0x1f), IsCompound: true, Bytes: content})
}

// octets returns the bytes in a string, which BER may have cut into pieces and wrapped in a tag.
func (n *node) octets() (joined []byte) {
	if n.identifier&constructed == 0 {
		return slices.Clip(n.content)
	}
	for _, piece := range n.children {
		joined = append(joined, piece.octets()...)
	}
	return joined
}

// oid returns an object identifier in its dotted form, and "" for any other value.
func (n *node) oid() string {
	var id asn1.ObjectIdentifier
	_, _ = asn1.Unmarshal(n.raw, &id)
	return id.String()
}

// field returns the child with a context-specific tag, or nil.
func (n *node) field(tag byte) *node {
	if i := slices.IndexFunc(n.children, func(child *node) bool { return child.identifier&^constructed == 0x80|tag }); i >= 0 {
		return n.children[i]
	}
	return nil
}
