package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

// wrapCalls gives the mechanism by which each kind of key wraps others.
var wrapCalls = map[*keyfile.Kind]ck.Call{
	keyfile.SM2: {Mechanism: ck.SM2EncryptDER},
	keyfile.RSA: {Mechanism: ck.RSAAESKeyWrap, Param: ck.Flatten(&ck.RSAAESParams{AESKeyBits: 256, OAEP: oaepParams})},
	keyfile.SM4: {Mechanism: ck.SM4KeyWrapKWP},
	keyfile.AES: {Mechanism: ck.AESKeyWrapKWP},
}

func wrapCall(wrapper *key, enveloped bool) (ck.Call, error) {
	call, wraps := wrapCalls[wrapper.kind()]
	switch {
	case enveloped && wrapper.kind() == keyfile.SM2:
		return ck.Call{Mechanism: ck.SM2Envelope}, nil
	case enveloped:
		return call, fmt.Errorf("an envelope is for an SM2 key, and not for one of type %s", wrapper.kind().Name)
	case !wraps:
		return call, fmt.Errorf("a key of type %s cannot wrap others; one of type sm2, rsa, sm4 or aes can", wrapper.kind().Name)
	}
	return call, nil
}

type exporter struct {
	to, wrapWith, format, output string
	// certificates are those in the file of --to.
	certificates []*keyfile.Certificate
}

func newKeyExport() *cobra.Command {
	e := exporter{output: standardStream}
	cmd := &cobra.Command{
		Use:   "export KEY {--to FILE | --wrap-with KEY}",
		Short: "Write an extractable key, wrapped for another token",
		Long: `Wrap a key that was made --extractable, for 'warphsm import --unwrap-with'. The formats are:
  envelope  the DER of GB/T 35276; the default for an SM2 key that goes to an SM2 key
  skf       that envelope as GM/T 0016 has it, for a USB key
  response  that envelope in a GM/T 0092 response, with FILE's certificates and the key's own
  pem       the wrapped key below a line that names its type; the default for all others
  raw       the wrapped key alone`,
		Args: arguments(1, 1),
	}
	cmd.Flags().StringVar(&e.to, "to", "", "wrap for the SM2 or RSA public key or certificate in `FILE`")
	cmd.Flags().StringVar(&e.wrapWith, "wrap-with", "", "wrap under this `KEY` of the token, which was made with --wrapping")
	cmd.MarkFlagsOneRequired("to", "wrap-with")
	cmd.MarkFlagsMutuallyExclusive("to", "wrap-with")
	addChoice(cmd, &e.format, "format", "the form", "envelope", "skf", "response", "pem", "raw")
	addOutputFlag(cmd, &e.output, "write to `FILE`")
	return withPrivateKey(cmd, e.run)
}

func (e *exporter) run(cmd *cobra.Command, k *key, _ []string) error {
	if !k.Bool(ck.Extractable) {
		return fmt.Errorf("key %q is not extractable; only one that was made with --extractable leaves its token", k.label())
	}
	wrapper, err := e.wrapper(cmd, k.session)
	if err != nil {
		return err
	}
	format := cmp.Or(e.format, "pem")
	if e.format == "" && k.kind() == keyfile.SM2 && wrapper.kind() == keyfile.SM2 {
		format = "envelope"
	}
	call, err := wrapCall(wrapper, format != "pem" && format != "raw")
	if err != nil {
		return err
	}
	wrapped, err := k.session.Wrap(call, wrapper.handle, k.handle)
	if err != nil {
		return err
	}
	switch format {
	case "pem":
		wrapped = keyfile.MarshalWrapped(k.kind(), wrapped)
	case "skf":
		wrapped, err = keyfile.MarshalSKF(wrapped)
	case "response":
		wrapped, err = e.response(k, wrapped)
	}
	if err != nil {
		return err
	}
	return emit(cmd, e.output, privateFile, wrapped)
}

// wrapper finds the key of --wrap-with, or puts that of --to into the session.
func (e *exporter) wrapper(cmd *cobra.Command, s *session) (*key, error) {
	if e.wrapWith != "" {
		k, err := s.publicKey(cmd, e.wrapWith)
		if err == nil && !k.Bool(ck.Wrap) {
			err = errNotTransport(e.wrapWith)
		}
		return k, err
	}
	contents, err := readKeyFile(cmd, e.to, keyfile.Options{})
	if err != nil {
		return nil, err
	}
	k := &key{session: s}
	if k.Template, err = contents.Public(); err == nil {
		e.certificates = contents.Certificates
		k.handle, err = s.Create(writable, slices.Concat(k.Template, ck.Template{ck.Token.Bool(false), ck.Wrap.Bool(true)}))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.to, err)
	}
	return k, nil
}

func (e *exporter) response(k *key, envelope []byte) ([]byte, error) {
	if e.certificates == nil {
		return nil, errors.New("a response holds the recipient's signing certificate, so give that with --to")
	}
	own, err := k.certificate()
	return keyfile.MarshalResponse(e.certificates, envelope, own), err
}

// certificate returns the DER of the certificate that has the key's label or ID.
func (k *key) certificate() ([]byte, error) {
	for _, name := range []ck.Attribute{ck.Label, ck.ID} {
		found, err := k.session.objects(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassCertificate), name.Bytes(k.Bytes(name))})
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			if contents, err := keyfile.Parse(o.Bytes(ck.Value), keyfile.Options{}); err == nil && slices.ContainsFunc(contents.Certificates, k.certifiedBy) {
				return o.Bytes(ck.Value), nil
			}
		}
	}
	return nil, fmt.Errorf("key %q has no certificate; add it with 'warphsm import'", k.label())
}
