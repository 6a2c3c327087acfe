// Package cms writes and opens the messages of GM/T 0010 (GB/T 35275), with SM2 keys that stay on a token.
package cms

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io"
	"math/big"
	"time"

	"github.com/emmansun/gmsm/pkcs"
	"github.com/emmansun/gmsm/pkcs7"
	"github.com/emmansun/gmsm/sm2"
	"github.com/emmansun/gmsm/smx509"

	"github.com/warphsm/warphsm/internal/rescue"
)

// A Party is a private key with its certificate, and those of its issuers.
type Party struct {
	Certificate *smx509.Certificate
	Chain       []*smx509.Certificate
	// SignMessage hashes with SM3 under the default signer ID, and returns DER.
	SignMessage func(message []byte) ([]byte, error)
	DecryptKey  func(ciphertext []byte) ([]byte, error)
}

// Public implements crypto.Signer and crypto.Decrypter.
func (p *Party) Public() crypto.PublicKey { return p.Certificate.PublicKey }

// Sign implements crypto.Signer as gmsm calls it for SM2: with the message, not its digest.
func (p *Party) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	return p.SignMessage(message)
}

// Decrypt implements crypto.Decrypter.
func (p *Party) Decrypt(_ io.Reader, ciphertext []byte, _ crypto.DecrypterOpts) ([]byte, error) {
	return p.DecryptKey(bytes.Clone(ciphertext))
}

func maySign(certificate *smx509.Certificate) error {
	if usage := certificate.KeyUsage; usage != 0 && usage&(smx509.KeyUsageDigitalSignature|smx509.KeyUsageContentCommitment) == 0 {
		return fmt.Errorf("the certificate of %q is not for signatures; use the other of its pair", certificate.Subject)
	}
	return nil
}

// Sign returns signedData.
func Sign(content []byte, signer *Party, detached bool) ([]byte, error) {
	message, err := pkcs7.NewSMSignedData(content)
	if err = cmp.Or(err, maySign(signer.Certificate)); err == nil {
		err = message.AddSigner(signer.Certificate, signer, pkcs7.SignerInfoConfig{})
	}
	if err != nil {
		return nil, err
	}
	for _, issuer := range signer.Chain {
		message.AddCertificate(issuer)
	}
	if detached {
		message.Detach()
	}
	return message.Finish()
}

// Encrypt returns envelopedData under SM4-CBC, or with a signer, signedAndEnvelopedData.
func Encrypt(content []byte, recipients []*smx509.Certificate, signer *Party) ([]byte, error) {
	named := make([]*smx509.Certificate, len(recipients))
	for i, recipient := range recipients {
		if !sm2.IsSM2PublicKey(recipient.PublicKey) {
			return nil, fmt.Errorf("the certificate of %q is not for an SM2 key", recipient.Subject)
		} else if usage := recipient.KeyUsage; usage != 0 && usage&(smx509.KeyUsageKeyEncipherment|smx509.KeyUsageDataEncipherment|smx509.KeyUsageKeyAgreement) == 0 {
			return nil, fmt.Errorf("the certificate of %q is not for encryption; use the other of its pair", recipient.Subject)
		}
		// gmsm names the algorithm of the certificate's issuer, and not that of its key.
		named[i] = new(*recipient)
		named[i].SignatureAlgorithm = smx509.SM2WithSM3
	}
	if signer == nil {
		return pkcs7.EncryptSM(pkcs.SM4CBC, content, named)
	}
	message, err := pkcs7.NewSMSignedAndEnvelopedData(content, pkcs.SM4CBC)
	if err = cmp.Or(err, maySign(signer.Certificate)); err != nil {
		return nil, err
	}
	err = message.AddSigner(signer.Certificate, signer)
	for _, issuer := range signer.Chain {
		message.AddCertificate(issuer)
	}
	for _, recipient := range named {
		err = errors.Join(err, message.AddRecipient(recipient))
	}
	if err != nil {
		return nil, err
	}
	return message.Finish()
}

// An Opener says what a message must be. It must be enveloped if there is a Recipient, and signed if there
// is Trust, and is refused if it is either without them.
type Opener struct {
	// Recipient needs no certificate.
	Recipient *Party
	// Trust holds the signers' certificates, or those of their authorities.
	Trust *smx509.CertPool
	// Detached is the content of a message that has none.
	Detached []byte
}

// The errors for a message of another kind than the Opener expects.
var (
	ErrEnveloped    = errors.New("the message is enveloped")
	ErrNotEnveloped = errors.New("the message is not enveloped")
	ErrSigned       = errors.New("the message is signed")
	ErrNotSigned    = errors.New("the message is not signed")
	ErrDetached     = errors.New("the signature does not match the content in the message, which is empty")
)

// gmsm searches all recipients for each, and hashes the content anew for each signer.
const (
	maxRecipients = 1000
	maxSigners    = 16
)

var errUndecryptable = errors.New("the message is for another key, or was altered")

// Open returns a message's content, and the subjects of its signers.
func (o *Opener) Open(encoded []byte) (content []byte, signers []string, err error) {
	// gmsm panics on some lengths, in BER and in a cipher's input.
	defer rescue.With(func(cause any) { content, signers, err = nil, nil, fmt.Errorf("the message is damaged: %v", cause) })
	message, err := pkcs7.Parse(encoded)
	if err != nil {
		return nil, nil, fmt.Errorf("the message cannot be read: %w", err)
	}
	recipients, notEnveloped := message.GetRecipients()
	switch signed := len(message.Signers) > 0; {
	case len(recipients) > maxRecipients || len(message.Signers) > maxSigners:
		err = fmt.Errorf("a message has at most %d recipients and %d signers", maxRecipients, maxSigners)
	case notEnveloped == nil && o.Recipient == nil:
		err = ErrEnveloped
	case notEnveloped != nil && o.Recipient != nil:
		err = ErrNotEnveloped
	case signed && o.Trust == nil:
		err = ErrSigned
	case !signed && o.Trust != nil:
		err = ErrNotSigned
	case o.Recipient != nil:
		message.Content, err = o.decrypt(message, recipients)
	case o.Detached != nil:
		message.Content = o.Detached
	}
	if err == nil && o.Trust != nil {
		signers, err = o.verify(message)
	}
	if err != nil {
		return nil, nil, err
	}
	return message.Content, signers, nil
}

// decrypt tries each recipient's key in turn, since an SM2 ciphertext shows whom it is for.
func (o *Opener) decrypt(message *pkcs7.PKCS7, recipients []pkcs7.RecipientInfo) ([]byte, error) {
	var refusal error
	party := &Party{DecryptKey: func(ciphertext []byte) (key []byte, _ error) {
		key, refusal = o.Recipient.DecryptKey(ciphertext)
		return key, refusal
	}}
	for _, recipient := range recipients {
		name := &smx509.Certificate{RawIssuer: recipient.RawIssuer, SerialNumber: cmp.Or(recipient.SerialNumber, big.NewInt(-1)), SubjectKeyId: recipient.SubjectKeyIdentifier}
		if content, err := message.Decrypt(name, party); err == nil {
			return content, nil
		} else if errors.Is(err, pkcs7.ErrUnsupportedAlgorithm) {
			return nil, err
		} else if refusal == nil {
			break
		}
	}
	return nil, cmp.Or(refusal, errUndecryptable)
}

// verify checks the certificates for now, since the time of signing is only the signer's word.
func (o *Opener) verify(message *pkcs7.PKCS7) (signers []string, err error) {
	for i := range message.Signers {
		// BouncyCastle names SM2 with SM3, where GM/T 0010 and gmsm name SM2 alone.
		if algorithm := &message.Signers[i].DigestEncryptionAlgorithm; algorithm.Algorithm.Equal(pkcs7.OIDDigestAlgorithmSM2SM3) {
			algorithm.Algorithm = pkcs7.OIDDigestEncryptionAlgorithmSM2
		}
	}
	if err := message.Verify(); err != nil && len(message.Content) == 0 && o.Detached == nil {
		return nil, ErrDetached
	} else if errors.As(err, new(*pkcs7.MessageDigestMismatchError)) {
		return nil, errors.New("the signature is not valid for this content")
	} else if err != nil {
		return nil, fmt.Errorf("the signature is not valid: %w", err)
	}
	if err := message.VerifyWithChainAtTime(o.Trust, new(time.Now())); err != nil {
		return nil, fmt.Errorf("the signer is not trusted: %w", err)
	}
	for all := message.Signers; len(all) > 0; all = all[1:] {
		message.Signers = all[:1]
		certificate := message.GetOnlySigner()
		if err := maySign(certificate); err != nil {
			return nil, err
		}
		signers = append(signers, certificate.Subject.String())
	}
	return signers, nil
}
