package main

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/mechanisms/sm2"
)

// A signatureScheme is how the command signs with one kind of key.
type signatureScheme struct {
	// mechanism takes a message, and digestMechanism a digest. Both give a raw signature.
	mechanism, digestMechanism ck.Mechanism
	// algorithm names the scheme in a certificate request.
	algorithm pkix.AlgorithmIdentifier
	layout    signatureLayout
	// messages and digests name the bulk operations, where there are any.
	messages, digests bulkPair
}

type bulkPair struct{ sign, verify string }

// A signatureLayout converts between a raw signature and DER. Where the two are one, it is zero.
type signatureLayout struct {
	size      int
	appendDER func(der, raw []byte) []byte
	parseDER  func(raw, der []byte) bool
}

func oid(arcs ...int) pkix.AlgorithmIdentifier { return pkix.AlgorithmIdentifier{Algorithm: arcs} }

var (
	sm9Signatures = &signatureScheme{mechanism: ck.SM9Sign, layout: sm9Layout, messages: bulkPair{"sm9-sign", "sm9-verify"}}

	signatureSchemes = map[*keyfile.Kind]*signatureScheme{
		keyfile.SM2: {
			ck.SM2SM3, ck.SM2, oid(1, 2, 156, 10197, 1, 501), layout256,
			bulkPair{"sm2-sm3-sign", "sm2-sm3-verify"}, bulkPair{"sm2-sign", "sm2-verify"},
		},
		keyfile.P256: {
			ck.ECDSASHA256, ck.ECDSA, oid(1, 2, 840, 10045, 4, 3, 2), layout256,
			bulkPair{"p256-sha256-sign", "p256-sha256-verify"}, bulkPair{"p256-sign", "p256-verify"},
		},
		keyfile.P384:    {mechanism: ck.ECDSASHA384, algorithm: oid(1, 2, 840, 10045, 4, 3, 3), layout: pairLayout(keyfile.P384.ScalarSize())},
		keyfile.P521:    {mechanism: ck.ECDSASHA512, algorithm: oid(1, 2, 840, 10045, 4, 3, 4), layout: pairLayout(keyfile.P521.ScalarSize())},
		keyfile.Ed25519: {mechanism: ck.EdDSA, algorithm: oid(1, 3, 101, 112)},
		keyfile.RSA: {
			mechanism: ck.SHA256RSAPKCS,
			algorithm: pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}, Parameters: asn1.NullRawValue},
		},
		keyfile.SM9Sign:     sm9Signatures,
		keyfile.SM9SignUser: sm9Signatures,
	}
)

// layout256 is pairLayout(32) without allocation, for lists of millions.
var layout256 = signatureLayout{64, sm2.AppendDERSignature, func(raw, der []byte) bool { return sm2.ParseDERSignature(raw, der) == nil }}

// pairLayout is SEQUENCE {r, s}, with size bytes for each.
func pairLayout(size int) signatureLayout {
	type pair struct{ R, S *big.Int }
	encode := func(der, raw []byte) []byte {
		encoded, _ := asn1.Marshal(pair{new(big.Int).SetBytes(raw[:size]), new(big.Int).SetBytes(raw[size:])})
		return append(der, encoded...)
	}
	return signatureLayout{2 * size, encode, func(raw, der []byte) bool {
		return parseLoosePair(raw, der) && bytes.Equal(encode(nil, raw), der)
	}}
}

// parseLoosePair takes what careless encoders write: integers with a leading zero too many or too
// few, and bytes behind the end.
func parseLoosePair(raw, der []byte) bool {
	input := cryptobyte.String(der)
	var fields, integer cryptobyte.String
	if !input.ReadASN1(&fields, tags.SEQUENCE) {
		return false
	}
	clear(raw)
	for half := range slices.Chunk(raw, len(raw)/2) {
		if !fields.ReadASN1(&integer, tags.INTEGER) {
			return false
		}
		digits := bytes.TrimLeft(integer, "\x00")
		if len(digits) > len(half) {
			return false
		}
		copy(half[len(half)-len(digits):], digits)
	}
	return true
}

// sm9Layout is SEQUENCE {h OCTET STRING, S BIT STRING}. Both have one length, so its frame is fixed.
var sm9Layout = signatureLayout{97, appendSM9Signature, func(raw, der []byte) bool {
	if len(der) != 104 {
		return false
	}
	copy(raw[copy(raw, der[4:36]):], der[39:])
	return bytes.Equal(appendSM9Signature(make([]byte, 0, 104), raw), der)
}}

func appendSM9Signature(der, raw []byte) []byte {
	der = append(append(der, 0x30, 102, 0x04, 32), raw[:32]...)
	return append(append(der, 0x03, 66, 0), raw[32:]...)
}

// A signatureFormat is "der" or "raw", perhaps followed by "-hex" or "-base64".
type signatureFormat struct {
	der  bool
	text string
}

var signatureFormats = []string{"der", "raw", "der-hex", "raw-hex", "der-base64", "raw-base64"}

func formatNamed(name string) signatureFormat {
	layout, text, _ := strings.Cut(name, "-")
	return signatureFormat{layout == "der", text}
}

// appendSignature appends a raw signature in this format. Text ends with a newline.
func (f signatureFormat) appendSignature(out []byte, layout *signatureLayout, raw, scratch []byte) []byte {
	if f.der && layout.size != 0 {
		raw = layout.appendDER(scratch[:0], raw)
	}
	switch f.text {
	case "hex":
		return append(hex.AppendEncode(out, raw), '\n')
	case "base64":
		return append(base64.StdEncoding.AppendEncode(out, raw), '\n')
	}
	return append(out, raw...)
}

// unwrapText returns the bytes of a signature file, or nil if the file is not in this format.
func (f signatureFormat) unwrapText(saved []byte) []byte {
	decode := map[string]func([]byte) ([]byte, error){"hex": keyfile.DecodeHex, "base64": keyfile.DecodeBase64}[f.text]
	if decode == nil {
		return saved
	}
	text, _ := io.ReadAll(textfile.Decode(bytes.NewReader(saved)))
	if data, err := decode(text); err == nil {
		return data
	}
	return nil
}

// parseSignature returns the raw signature in a file, or nil if the file is not in this format.
func (f signatureFormat) parseSignature(layout *signatureLayout, saved []byte) []byte {
	data := f.unwrapText(saved)
	if layout.size == 0 {
		return data
	}
	if raw := make([]byte, layout.size); f.toRaw(layout, raw, data) {
		return raw
	}
	return nil
}

func (f signatureFormat) toRaw(layout *signatureLayout, raw, data []byte) bool {
	if f.der {
		return layout.parseDER(raw, data)
	}
	return copy(raw, data) == len(data) && len(data) == len(raw)
}

// signatureCall returns the key's scheme and the call for one message, under the ID that --id gives.
func signatureCall(cmd *cobra.Command, k *key) (*signatureScheme, ck.Call, error) {
	kind := k.kind()
	scheme := signatureSchemes[kind]
	if scheme == nil {
		return nil, ck.Call{}, fmt.Errorf("a key of type %s has no signatures", kind.Name)
	}
	call := ck.Call{Mechanism: scheme.mechanism}
	id, _ := cmd.Flags().GetString("id")
	switch given := cmd.Flags().Changed("id"); {
	case kind == keyfile.SM9Sign && k.class() == ck.ClassPrivateKey:
		return nil, call, errMasterKey
	case kind == keyfile.SM9Sign && id == "":
		return nil, call, usagef("give the signer's identity with --id")
	case kind == keyfile.SM9Sign:
		call.Param = []byte(id)
		return scheme, call, checkIdentity(call.Param)
	case kind == keyfile.SM2 && given:
		call.Param = append([]byte{}, id...)
	case given:
		return nil, call, usagef("a key of type %s takes no --id", kind.Name)
	}
	return scheme, call, nil
}
