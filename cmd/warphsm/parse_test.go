package main

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func FuzzSubject(f *testing.F) {
	f.Add(`/C=CN/O=a\/b/CN=网关/emailAddress=a@example.com/`)
	f.Fuzz(func(t *testing.T, text string) {
		subject, err := parseSubject(text)
		if err != nil {
			return
		}
		var again pkix.RDNSequence
		if _, err := asn1.Unmarshal(checked(asn1.Marshal(subject)), &again); err != nil || len(again) == 0 {
			t.Fatalf("%q became a name that cannot be read: %v", text, err)
		}
	})
}

// FuzzSignatureFormats holds that a signature has one binary spelling, and survives every format.
func FuzzSignatureFormats(f *testing.F) {
	layouts := []signatureLayout{layout256, pairLayout(66), sm9Layout}
	for _, layout := range layouts {
		f.Add(layout.appendDER(nil, bytes.Repeat([]byte{0x81}, layout.size)))
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		for _, layout := range layouts {
			raw := formatNamed("der").parseSignature(&layout, der)
			if raw == nil {
				continue
			}
			if !bytes.Equal(layout.appendDER(nil, raw), der) {
				t.Fatalf("accepted the second spelling %x", der)
			}
			for _, name := range signatureFormats {
				format := formatNamed(name)
				if again := format.parseSignature(&layout, format.appendSignature(nil, &layout, raw, nil)); !bytes.Equal(again, raw) {
					t.Fatalf("%s turned %x into %x", name, raw, again)
				}
			}
		}
	})
}
