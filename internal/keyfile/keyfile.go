// Package keyfile reads the files in which other programs save keys and certificates, and turns
// them into PKCS#11 templates. A file's content says what it is; its name does not matter.
package keyfile

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/internal/rescue"
)

// MaxSize is the size of the largest file worth reading: room for a long chain of certificates.
const MaxSize = 1 << 20

// ErrPassword is the error for a password that does not open a file.
var ErrPassword = errors.New("the password is wrong")

// Options supplies what some files need from outside.
type Options struct {
	// Kind names the key in a file that does not say, such as bare hex. Any other must agree.
	Kind *Kind
	// Public says that hex which could be either half of a pair is the public one.
	Public bool
	// Password is called if the file is encrypted, perhaps more than once.
	Password func() ([]byte, error)
	// Decrypt opens the SM2 ciphertext of a content key, in a PKCS#7 message that delivers a key.
	// With Kind as well, a file in no other form is a wrapped key.
	Decrypt func(ciphertext []byte) ([]byte, error)
}

// Contents is what a file holds.
type Contents struct {
	Keys         []*Key
	Certificates []*Certificate
	// Signing is the other part of a GM/T 0092 response: the certificates for the key that opens its envelope.
	Signing []*Certificate
	// Senders says that the certificates are those of the file's sender, so none need be for its key.
	Senders bool
	// Left names what else the file holds, which a token does not take.
	Left []string
}

// A reader gathers the contents of one file.
type reader struct {
	Options
	Contents
	// noPassword says that a PKCS#12 file has none, which differs from an empty one.
	noPassword bool
}

// Parse reads a file of keys and certificates. Without an error, it found at least one.
func Parse(data []byte, options Options) (contents *Contents, err error) {
	// gmsm's parsers and ciphers panic on an empty field, and on a length that fills no block.
	defer rescue.With(func(cause any) { contents, err = nil, fmt.Errorf("the file is damaged: %v", cause) })
	r := &reader{Options: options}
	if r.Kind != nil && r.Decrypt != nil && isBare(data) {
		r.Keys = []*Key{r.Kind.Wrapped(bytes.Clone(Binary(data)))}
	} else if err := r.readAny(data); err != nil {
		return nil, err
	}
	switch found := len(r.Keys)+len(r.Certificates) > 0; {
	case !found && r.Left != nil:
		return nil, fmt.Errorf("the file holds %s, and no key or certificate", strings.Join(r.Left, " and "))
	case !found:
		return nil, errors.New("the file holds no key or certificate")
	}
	return &r.Contents, nil
}

func (r *reader) readAny(data []byte) error {
	text := textOf(data)
	defer clear(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("the file is empty")
	}
	if bytes.Contains(text, pemStart) {
		return eachBlock(text, r.readBlock)
	}
	if value, err := DecodeHex(text); err == nil {
		return r.readHex(value)
	} else if errors.Is(err, hex.ErrLength) {
		return errors.New("the file holds an odd number of hex digits; if a leading zero was dropped, put it back")
	}
	if bytes.HasPrefix(text, []byte("ssh-")) || bytes.HasPrefix(text, []byte("ecdsa-sha2-")) {
		return errors.New("this is an OpenSSH public key; convert it with 'ssh-keygen -e -m PKCS8'")
	}
	if bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")) || bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")) {
		return errors.New("this is a Java keystore; convert it with 'keytool -importkeystore -deststoretype PKCS12'")
	}
	if der, err := DecodeBase64(text); err == nil {
		return r.readDER(der, r.Kind)
	}
	return r.readDER(data, r.Kind)
}

func (r *reader) readBlock(block *pem.Block) error {
	switch {
	case strings.HasSuffix(block.Type, " PARAMETERS"):
		return nil // "openssl ecparam -genkey" puts these above the key.
	case block.Type == wrappedLabel:
		return r.readWrapped(block)
	case block.Type == "TRUSTED CERTIFICATE":
		return cmp.Or(r.readCertificate(block.Bytes), r.leave("OpenSSL's settings of trust"))
	case block.Type == "DSA PUBLIC KEY":
		return errAlgorithm(oidDSA)
	case block.Type == "OPENSSH PRIVATE KEY":
		return errors.New("this is an OpenSSH key; convert a copy with 'ssh-keygen -p -m PKCS8'")
	case block.Headers["DEK-Info"] != "":
		return r.readLegacyBlock(block)
	}
	data := block.Bytes
	if value, err := readNode(data, 0, new(maxNodes)); err == nil && len(value.children) > 0 && !isASN1(data) {
		data, _ = value.raw, r.leave("stray bytes at the end of a PEM block")
	}
	err := r.readDER(data, cmp.Or(sm9KindLabelled(block.Type), r.Kind))
	if errors.Is(err, ErrNotAKey) {
		return fmt.Errorf("in the PEM block %q: %w", block.Type, err)
	}
	return err
}

// readLegacyBlock opens the encryption of RFC 1423, which "openssl ec -aes256" still writes.
func (r *reader) readLegacyBlock(block *pem.Block) error {
	password, err := r.password()
	if err != nil {
		return err
	}
	der, err := smx509.DecryptPEMBlock(block, password) //nolint:staticcheck // reading old files only
	if errors.Is(err, smx509.IncorrectPasswordError) || err == nil && !isASN1(der) {
		return ErrPassword
	} else if err != nil {
		return err
	}
	return r.readDER(der, r.Kind)
}

func (r *reader) password() ([]byte, error) {
	if r.Password == nil {
		return nil, errors.New("the file is encrypted, so it is not a public key or certificate")
	}
	return r.Password()
}

// leave notes a part of the file that is neither a key nor a certificate.
func (r *reader) leave(what string) error {
	if !slices.Contains(r.Left, what) {
		r.Left = append(r.Left, what)
	}
	return nil
}

func (r *reader) add(key *Key, err error) error {
	if err != nil {
		return err
	}
	if want := r.Kind; want != nil && want != key.Kind {
		if !want.IsSM9() || want.Type != key.Kind.Type {
			return fmt.Errorf("the file holds a key of type %s, not %s", key.Kind.Name, want.Name)
		}
		// No file says whether an SM9 encryption key was made for key exchange.
		key.narrow(want)
	}
	// A private key and its public half are one key.
	if len(r.Keys) == 1 && reflect.DeepEqual(r.Keys[0].Public, key.Public) && (r.Keys[0].Private == nil || key.Private == nil) {
		if key.Private != nil {
			r.Keys[0] = key
		}
		return nil
	}
	r.Keys = append(r.Keys, key)
	return nil
}
