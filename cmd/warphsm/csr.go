package main

import (
	"bytes"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/keyfile"
)

func init() { register(groupKeys, newCSR) }

// A request is what a certificate request says beside its key.
type request struct {
	subject     string
	dns, emails []string
	addresses   []net.IP
}

func newCSR() *cobra.Command {
	var r request
	output, format := standardStream, "pem"
	cmd := &cobra.Command{Use: "csr KEY", Short: "Make a certificate request for a key", Args: arguments(1, 1)}
	requiredFlag(cmd, &r.subject, "subject", "the subject `NAME` as OpenSSL takes it, such as /C=CN/O=Example/CN=gateway")
	cmd.Flags().StringSliceVar(&r.dns, "dns", nil, "the subject's host `NAMES`")
	cmd.Flags().StringSliceVar(&r.emails, "email", nil, "the subject's mail `ADDRESSES`")
	cmd.Flags().IPSliceVar(&r.addresses, "ip", nil, "the subject's IP `ADDRESSES`")
	addSignerIDFlag(cmd, "")
	addOutputFlag(cmd, &output, "write to `FILE`")
	addChoice(cmd, &format, "format", "the form", "pem", "der")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, _ []string) error {
		der, err := r.sign(cmd, k)
		if err != nil {
			return err
		}
		return emitDER(cmd, output, publicFile, format, "CERTIFICATE REQUEST", der)
	})
}

// sign builds the request of RFC 2986 itself, because gmsm's builder takes only the default signer ID.
func (r *request) sign(cmd *cobra.Command, k *key) ([]byte, error) {
	if scheme := signatureSchemes[k.kind()]; scheme == nil || scheme.algorithm.Algorithm == nil {
		return nil, fmt.Errorf("a key of type %s has no certificate", k.kind().Name)
	}
	scheme, call, err := signatureCall(cmd, k)
	if err != nil {
		return nil, err
	}
	info, err := r.info(k)
	if err != nil {
		return nil, err
	}
	raw, err := k.sign(call, bytes.NewReader(info))
	if err != nil {
		return nil, err
	}
	signature := formatNamed("der").appendSignature(nil, &scheme.layout, raw, nil)
	return asn1.Marshal([]any{asn1.RawValue{FullBytes: info}, scheme.algorithm, asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}})
}

type extensionRequest struct {
	Type   asn1.ObjectIdentifier
	Values [][]pkix.Extension `asn1:"set"`
}

func (r *request) info(k *key) ([]byte, error) {
	subject, err := parseSubject(r.subject)
	if err != nil {
		return nil, err
	}
	public, _, err := keyfile.MarshalPublic(k.Template)
	if err != nil {
		return nil, err
	}
	attributes, err := r.attributes()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(struct {
		Version    int
		Subject    pkix.RDNSequence
		Key        asn1.RawValue
		Attributes []extensionRequest `asn1:"tag:0"`
	}{0, subject, asn1.RawValue{FullBytes: public}, attributes})
}

var visibleASCII = regexp.MustCompile(`^[!-~]+$`)

// attributes asks for the subjectAltName of RFC 5280, 4.2.1.6, if there are any such names.
func (r *request) attributes() ([]extensionRequest, error) {
	const tagEmail, tagDNS, tagIP = 1, 2, 7
	var names []asn1.RawValue
	for tag, texts := range [][]string{tagEmail: r.emails, tagDNS: r.dns} {
		for _, text := range texts {
			if !visibleASCII.MatchString(text) {
				return nil, usagef("%q must be ASCII with no space; write an international host name as xn--", text)
			}
			names = append(names, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, Bytes: []byte(text)})
		}
	}
	for _, address := range r.addresses {
		if short := address.To4(); short != nil {
			address = short
		}
		names = append(names, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tagIP, Bytes: address})
	}
	if names == nil {
		return nil, nil
	}
	value, err := asn1.Marshal(names)
	extension := pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: value}
	return []extensionRequest{{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 14}, [][]pkix.Extension{{extension}}}}, err
}

var subjectFields = map[string]struct {
	oid asn1.ObjectIdentifier
	tag int
}{
	"CN":           {asn1.ObjectIdentifier{2, 5, 4, 3}, asn1.TagUTF8String},
	"serialNumber": {asn1.ObjectIdentifier{2, 5, 4, 5}, asn1.TagPrintableString},
	"C":            {asn1.ObjectIdentifier{2, 5, 4, 6}, asn1.TagPrintableString},
	"L":            {asn1.ObjectIdentifier{2, 5, 4, 7}, asn1.TagUTF8String},
	"ST":           {asn1.ObjectIdentifier{2, 5, 4, 8}, asn1.TagUTF8String},
	"O":            {asn1.ObjectIdentifier{2, 5, 4, 10}, asn1.TagUTF8String},
	"OU":           {asn1.ObjectIdentifier{2, 5, 4, 11}, asn1.TagUTF8String},
	"DC":           {asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, asn1.TagIA5String},
	"emailAddress": {asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, asn1.TagIA5String},
}

var (
	subjectPart   = regexp.MustCompile(`^/(\w+)=((?:[^/\\]|\\.)+)`)
	subjectEscape = regexp.MustCompile(`\\(.)`)
)

// parseSubject reads /NAME=VALUE/NAME=VALUE, where a backslash protects the next character.
func parseSubject(text string) (subject pkix.RDNSequence, err error) {
	for rest := text; subject == nil || rest != "" && rest != "/"; {
		part := subjectPart.FindStringSubmatch(rest)
		if part == nil || !utf8.ValidString(text) {
			return nil, usagef(`write the subject as /C=CN/O=Example/CN=gateway, with \/ for a slash in a value`)
		}
		field, known := subjectFields[part[1]]
		if !known {
			return nil, usagef("a subject has no field %s; the fields are %s", part[1], strings.Join(slices.Sorted(maps.Keys(subjectFields)), ", "))
		}
		value := subjectEscape.ReplaceAllString(part[2], "$1")
		encoded, _ := asn1.Marshal(asn1.RawValue{Tag: field.tag, Bytes: []byte(value)})
		if _, err := asn1.Unmarshal(encoded, new(string)); err != nil || part[1] == "C" && len(value) != 2 {
			return nil, usagef("%q cannot be the %s of a subject", value, part[1])
		}
		subject = append(subject, pkix.RelativeDistinguishedNameSET{{Type: field.oid, Value: asn1.RawValue{FullBytes: encoded}}})
		rest = rest[len(part[0]):]
	}
	return subject, nil
}
