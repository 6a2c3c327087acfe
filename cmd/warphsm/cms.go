package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/emmansun/gmsm/smx509"
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cms"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
)

func newCMS() *cobra.Command {
	return parent("cms", "Write and open the signed and enveloped data of GM/T 0010", newCMSSign(), newCMSVerify(), newCMSEncrypt(), newCMSDecrypt())
}

// A message is held whole, several times over. In hex it is twice as long.
const (
	maxCMSContent = 64 << 20
	maxCMSMessage = 3 * maxCMSContent
)

type cmsFlags struct {
	output, format, trust, content string
}

func newCMSCommand(use, short string, count int) (*cobra.Command, *cmsFlags) {
	cmd, f := &cobra.Command{Use: use, Short: short, Args: arguments(count, count)}, &cmsFlags{output: standardStream, format: "der"}
	addOutputFlag(cmd, &f.output, "write to `FILE`")
	return cmd, f
}

// write makes a message of a file.
func (f *cmsFlags) write(cmd *cobra.Command, path string, enclose func(content []byte) ([]byte, error)) error {
	content, err := readFile(cmd, path, maxCMSContent)
	if err != nil {
		return err
	}
	message, err := enclose(content)
	if err != nil {
		return err
	}
	return emitDER(cmd, f.output, publicFile, f.format, "PKCS7", message)
}

func newCMSSign() *cobra.Command {
	var detached bool
	cmd, f := newCMSCommand("sign KEY FILE", "Sign a file with an SM2 key that has a certificate", 2)
	addChoice(cmd, &f.format, "format", "the form", "der", "pem")
	cmd.Flags().BoolVar(&detached, "detached", false, "leave the content out of the message")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, args []string) error {
		signer, err := k.signer()
		if err != nil {
			return err
		}
		return f.write(cmd, args[0], func(content []byte) ([]byte, error) { return cms.Sign(content, signer, detached) })
	})
}

func newCMSEncrypt() *cobra.Command {
	var to []string
	var signWith string
	cmd, f := newCMSCommand("encrypt FILE --to CERTIFICATE", "Envelope a file for SM2 certificates, and perhaps sign it too", 1)
	addChoice(cmd, &f.format, "format", "the form", "der", "pem")
	cmd.Flags().StringArrayVar(&to, "to", nil, "a recipient's encryption certificate is first in `FILE`; repeat it for more")
	_ = cmd.MarkFlagRequired("to")
	cmd.Flags().StringVar(&signWith, "sign", "", "sign with this `KEY`; without it, no token is needed")
	encrypt := func(cmd *cobra.Command, path string, signer *cms.Party) error {
		var recipients []*smx509.Certificate
		for _, file := range to {
			certificates, err := readCertificates(cmd, file)
			if err != nil {
				return err
			}
			recipients = append(recipients, certificates[0])
		}
		return f.write(cmd, path, func(content []byte) ([]byte, error) { return cms.Encrypt(content, recipients, signer) })
	}
	signed := withPrivateKey(cmd, func(cmd *cobra.Command, k *key, args []string) error {
		signer, err := k.signer()
		if err != nil {
			return err
		}
		return encrypt(cmd, args[0], signer)
	}).RunE
	cmd.ValidArgsFunction, cmd.RunE = nil, func(cmd *cobra.Command, args []string) error {
		if signWith != "" {
			return signed(cmd, []string{signWith, args[0]})
		}
		return encrypt(cmd, args[0], nil)
	}
	return cmd
}

const trustUsage = "accept the signers whose certificates, or whose authorities', are in `FILE`"

func newCMSVerify() *cobra.Command {
	cmd, f := newCMSCommand("verify MESSAGE --trust FILE", "Verify a signed message, and write its content", 1)
	requiredFlag(cmd, &f.trust, "trust", trustUsage)
	cmd.Flags().StringVar(&f.content, "content", "", "the `FILE` that a detached signature is for")
	cmd.MarkFlagsMutuallyExclusive("content", "output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.open(cmd, args[0], publicFile, nil) }
	return cmd
}

func newCMSDecrypt() *cobra.Command {
	cmd, f := newCMSCommand("decrypt KEY MESSAGE", "Open an enveloped message, and verify it if it is signed too", 2)
	cmd.Flags().StringVar(&f.trust, "trust", "", trustUsage)
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, args []string) error {
		if err := k.requireSM2(); err != nil {
			return err
		}
		return f.open(cmd, args[0], privateFile, &cms.Party{DecryptKey: func(ciphertext []byte) ([]byte, error) {
			plain, err := decryptSM2(k, nil, ciphertext)
			return plain, k.explained(err)
		}})
	})
}

var cmsRemedies = map[error]string{
	cms.ErrEnveloped:    "open it with 'warphsm cms decrypt'",
	cms.ErrNotEnveloped: "open it with 'warphsm cms verify'",
	cms.ErrSigned:       "say whom you accept with --trust",
	cms.ErrDetached:     "if it is detached, name the signed file with --content",
}

func (f *cmsFlags) open(cmd *cobra.Command, path string, mode fs.FileMode, recipient *cms.Party) error {
	opener := cms.Opener{Recipient: recipient}
	if f.trust != "" {
		trusted, err := readCertificates(cmd, f.trust)
		if err != nil {
			return err
		}
		opener.Trust = smx509.NewCertPool()
		for _, certificate := range trusted {
			opener.Trust.AddCert(certificate)
		}
	}
	saved, err := readFile(cmd, path, maxCMSMessage)
	if err == nil && f.content != "" {
		opener.Detached, err = readFile(cmd, f.content, maxCMSContent)
	}
	if err != nil {
		return err
	}
	encoded, err := keyfile.Message(saved)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	content, signers, err := opener.Open(encoded)
	for cause, remedy := range cmsRemedies {
		if errors.Is(err, cause) {
			err = fmt.Errorf("%w; %s", err, remedy)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	result := struct {
		fileResult
		Signers []string `json:"signers,omitempty"`
	}{Signers: signers}
	if f.content == "" {
		err = result.deliver(cmd, f.output, mode, content)
	}
	if err != nil {
		return err
	} else if wantsJSON(cmd) {
		return printJSON(cmd, result)
	}
	for _, signer := range signers {
		cmd.PrintErrf("%s: signed by %s\n", printable(path), printable(signer))
	}
	return nil
}

func readCertificates(cmd *cobra.Command, path string) (certificates []*smx509.Certificate, err error) {
	contents, err := readKeyFile(cmd, path, keyfile.Options{})
	if err != nil {
		return nil, err
	}
	all := wire.Map(contents.Certificates, func(c *keyfile.Certificate) []byte { return c.Raw })
	if certificates, err = smx509.ParseCertificates(bytes.Join(all, nil)); err == nil && len(all) == 0 {
		err = errors.New("the file holds a key, and a message needs a certificate")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return certificates, nil
}

func (k *key) requireSM2() error {
	if k.kind() != keyfile.SM2 {
		return fmt.Errorf("GM/T 0010 is for SM2 keys, and %q is of type %s", k.label(), k.kind().Name)
	}
	return nil
}

func (k *key) signer() (*cms.Party, error) {
	if err := k.requireSM2(); err != nil {
		return nil, err
	}
	all, err := k.certificate()
	if err != nil {
		return nil, err
	}
	chain, err := k.session.chainOf(k.label())
	if err != nil {
		return nil, err
	}
	for _, issuer := range chain {
		all = slices.Concat(all, issuer.Bytes(ck.Value))
	}
	certificates, err := smx509.ParseCertificates(all)
	if err != nil {
		return nil, fmt.Errorf("a certificate of %q: %w", k.label(), err)
	}
	return &cms.Party{Certificate: certificates[0], Chain: certificates[1:], SignMessage: func(message []byte) ([]byte, error) {
		return k.run(mechanisms.Sign, ck.Call{Mechanism: ck.SM2SM3DER}, message)
	}}, nil
}
