package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
)

func newSM9() *cobra.Command {
	return parent("sm9", "Run an SM9 key centre, and use identity keys",
		newExtract(), newDeviceSecret(), newIssue(), newExport(), newReceive(),
		forSM9(newSign()), forSM9(newVerify()), forSM9(newEncrypt()), newDecrypt(),
		forSM9(newEncapsulate()), newDecapsulate(), newExchange())
}

var (
	errMasterKey = errors.New("this is an SM9 master key, and the work needs a user key; make one with 'warphsm sm9 issue'")
	// GB/T 38635.2, 6.1 and 7.1.
	errZeroT1 = errors.New("t1 is zero for this identity, so the master key must be generated anew and every user key replaced")
)

// withMaster makes run the body of cmd, whose first argument names an SM9 master private key.
func withMaster(cmd *cobra.Command, run keyFunc) *cobra.Command {
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, args []string) error {
		if k.kind().User() == nil {
			return fmt.Errorf("%q is a key of type %s, not an SM9 master key", k.label(), k.kind().Name)
		}
		err := run(cmd, k, args)
		if ck.Code(err) == ck.KeyUnextractable {
			return fmt.Errorf("%w; only a master key made with --allow-clear-user-keys gives them unwrapped", err)
		}
		return err
	})
}

// extraction names the batch operation that extracts or delivers this master's user keys.
func extraction(verb string, master *key) string {
	if master.kind() == keyfile.SM9Sign {
		return "sm9-" + verb + "-sign"
	}
	return "sm9-" + verb + "-enc"
}

func newExtract() *cobra.Command {
	var wrapWith string
	var inClear, shared, toDevices bool
	output := standardStream
	cmd := &cobra.Command{
		Use:   "extract MASTER FILE",
		Short: "Turn a file of identities into their keys, wrapped for delivery",
		Long: `Extract the key of each identity in FILE, which has one on each line. Each line of
the output is an identity, a tab, and in hex its wrapped key, which 'warphsm sm9 receive'
opens. Each key is wrapped under its own device's secret, which follows from the transport
key. Make that key with 'warphsm import --wrapping', and keep its file for
'warphsm sm9 device-secret'. The transport key itself opens every line.

With --to-devices there is no shared secret. Each line of FILE is then an identity, a tab, and
that device's SM2 public key in hex, for which its key is encrypted.`,
		Args: arguments(2, 2),
	}
	cmd.Flags().StringVar(&wrapWith, "wrap-with", "", "the SM4 or AES transport `KEY`")
	cmd.Flags().BoolVar(&inClear, "clear", false, "write the bare keys, if the master key allows it")
	cmd.Flags().BoolVar(&shared, "shared", false, "wrap every key under the transport key itself, for one receiver of them all")
	cmd.Flags().BoolVar(&toDevices, "to-devices", false, "encrypt each key for the SM2 public key on its identity's line")
	cmd.MarkFlagsOneRequired("wrap-with", "clear", "to-devices")
	cmd.MarkFlagsMutuallyExclusive("shared", "clear", "to-devices")
	cmd.MarkFlagsMutuallyExclusive("wrap-with", "clear", "to-devices")
	addOutputFlag(cmd, &output, "write to `FILE`")
	return withMaster(cmd, func(cmd *cobra.Command, master *key, args []string) (err error) {
		p := &pipeline{cmd: cmd, what: "extracting", key: master, operation: extraction("extract", master)}
		if !inClear && !toDevices {
			if p.operation = extraction("deliver-device", master); shared {
				p.operation = extraction("deliver", master)
			}
			if p.wrapping, err = transportKey(cmd, master.session, wrapWith); err != nil {
				return err
			}
		}
		if p.in, err = openInput(cmd, args[0]); err != nil {
			return err
		}
		defer p.in.Close()
		if toDevices {
			p.operation, p.sources = extraction("deliver-sm2", master), newDeviceSources(p.in)
		} else {
			p.sources = []source{newIdentitySource(p.in)}
		}
		total, err := p.writeTo(output, privateFile, formatUserKeys)
		if err != nil {
			return err
		}
		return reportTally(cmd, output, "key", total)
	})
}

func transportKey(cmd *cobra.Command, s *session, name string) (*key, error) {
	k, err := s.privateKey(cmd, name)
	if err == nil && !k.Bool(ck.Wrap) {
		return nil, errNotTransport(name)
	}
	return k, err
}

func errNotTransport(name string) error {
	return fmt.Errorf("key %q is not a transport key; generate or import one with --wrapping", name)
}

func formatUserKeys(c *chunk) ([]byte, error) {
	identities, keys := &c.columns[0], &c.call.Out[0]
	if i := c.firstFailure(); i >= 0 {
		return nil, fmt.Errorf("%s, %q: %w", c.place(i), identities.At(i), extractionError(c.call.Status[i]))
	}
	c.text = sized(c.text, len(identities.Data)+2*len(keys.Data)+2*c.count())[:0]
	for i := range c.count() {
		c.text = append(append(c.text, identities.At(i)...), '\t')
		c.text = append(textfile.AppendHex(c.text, keys.At(i)), '\n')
	}
	return c.text, nil
}

func extractionError(status batch.Status) error {
	switch status {
	case batch.OK:
		return nil
	case batch.KeyUnusable:
		return errZeroT1
	}
	return errors.New("the identity is not valid")
}

func newIssue() *cobra.Command {
	var options keyOptions
	var label string
	cmd := &cobra.Command{Use: "issue MASTER IDENTITY", Short: "Extract one identity's key onto the master key's token", Args: arguments(2, 2)}
	cmd.Flags().StringVar(&label, "label", "", "the new key's `LABEL` (default: the identity)")
	options.addFlags(cmd)
	return withMaster(cmd, func(cmd *cobra.Command, master *key, args []string) error {
		identity := []byte(args[0])
		if err := checkIdentity(identity); err != nil {
			return err
		}
		s, kind, label := master.session, master.kind().User(), cmp.Or(label, args[0])
		if err := options.claim(cmd, s, label, kind); err != nil {
			return err
		}
		template := options.apply(label, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassPrivateKey), ck.Ulong(ck.KeyTypeAttr, kind.Type)})
		handle, err := s.Derive(writable, ck.Call{Mechanism: ck.SM9Extract, Param: identity}, master.handle, template)
		if err != nil {
			return err
		}
		return s.reportMade(cmd, "Extracted", label, handle)
	})
}

func newExport() *cobra.Command {
	output, format := standardStream, "pem"
	cmd := &cobra.Command{
		Use:   "export MASTER IDENTITY",
		Short: "Write one identity's key as PKCS#8, if the master key allows it",
		Args:  arguments(2, 2),
	}
	addOutputFlag(cmd, &output, "write to `FILE`")
	addChoice(cmd, &format, "format", "the form, where only gmssl is encrypted", "pem", "der", "gmssl")
	password.addFlag(cmd)
	return withMaster(cmd, func(cmd *cobra.Command, master *key, args []string) error {
		identity := []byte(args[0])
		if err := checkIdentity(identity); err != nil {
			return err
		}
		var secret []byte
		if format == "gmssl" {
			var err error
			if secret, err = password.choose(cmd); err != nil || len(secret) == 0 {
				return cmp.Or(err, errors.New("the password is empty"))
			}
			defer clear(secret)
		}
		out, status, err := master.once(extraction("extract", master), nil, identity)
		if err = cmp.Or(err, extractionError(status)); err != nil {
			return err
		}
		defer clear(out[0])
		kind, public := master.kind().User(), master.Bytes(ck.SM9MasterPublic)
		if secret == nil {
			return emitDER(cmd, output, privateFile, format, "PRIVATE KEY", keyfile.MarshalSM9User(kind, out[0], public))
		}
		der, err := keyfile.EncryptSM9User(kind, out[0], public, secret)
		if err != nil {
			return err
		}
		return emitDER(cmd, output, privateFile, "pem", "ENCRYPTED PRIVATE KEY", der)
	})
}

func masterKindNames() []string {
	return kindNames(func(k *keyfile.Kind) bool { return k.User() != nil })
}

type receiver struct {
	keyOptions
	identity, unwrapWith, master, kind string
}

func newReceive() *cobra.Command {
	var r receiver
	cmd := &cobra.Command{
		Use:   "receive LABEL FILE",
		Short: "Unwrap one identity's key from the output of extract, onto this token",
		Args:  arguments(2, 2),
	}
	requiredIdentity(cmd, &r.identity, "id", "the `IDENTITY` whose line to take")
	requiredFlag(cmd, &r.unwrapWith, "unwrap-with", "the `KEY` that holds this device's secret or its SM2 key, or the transport key")
	requiredFlag(cmd, &r.master, "master-pubkey", "the master public key's `FILE`")
	addChoice(cmd, &r.kind, "type", "the kind of master key, which a file cannot say for key exchange", masterKindNames()...)
	r.addFlags(cmd)
	return loggedIn(cmd, ck.UserNormal, r.run)
}

func (r *receiver) run(cmd *cobra.Command, s *session, args []string) error {
	master, err := fileKey(cmd, r.master, keyfile.KindNamed(r.kind))
	if err != nil {
		return err
	}
	label, kind := args[0], master.kind().User()
	if kind == nil {
		return fmt.Errorf("%s holds a key of type %s, not an SM9 master public key", r.master, master.kind().Name)
	}
	transport, err := s.privateKey(cmd, r.unwrapWith)
	if err != nil {
		return err
	}
	call := ck.Call{Mechanism: ck.SM9KeyWrap, Param: []byte(r.identity)}
	if transport.kind() == keyfile.SM2 {
		call, err = ck.Call{Mechanism: ck.SM2Encrypt}, transport.readyToUnwrap()
	} else if !transport.Bool(ck.Unwrap) {
		err = errNotTransport(r.unwrapWith)
	}
	if err != nil {
		return err
	}
	wrapped, err := r.findDelivery(cmd, args[1])
	if err != nil {
		return err
	}
	if err := r.claim(cmd, s, label, kind); err != nil {
		return err
	}
	template := kind.Template(ck.ClassPrivateKey, ck.SM9ID.Text(r.identity), ck.SM9MasterPublic.Bytes(master.Bytes(ck.Value)))
	unwrap := func(template ck.Template) (ck.Handle, error) {
		return s.Unwrap(writable, call, transport.handle, wrapped, template)
	}
	if err := s.tryUserKey(template, unwrap); ck.Code(err) == ck.WrappedKeyInvalid {
		return fmt.Errorf("key %q does not open the line of %q: it is for another device or transport key, or has been altered", r.unwrapWith, r.identity)
	} else if err != nil {
		return err
	}
	handle, err := unwrap(r.apply(label, template))
	if err != nil {
		return err
	}
	return s.reportMade(cmd, "Received", label, handle)
}

func (r *receiver) findDelivery(cmd *cobra.Command, path string) ([]byte, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	lines := in.lines()
	for lines.Scan() {
		identity, digits, found := bytes.Cut(lines.Bytes(), []byte{'\t'})
		if !found {
			return nil, lines.Errorf("this is not an identity, a tab and a key, as 'warphsm sm9 extract' writes")
		}
		if string(bytes.TrimSpace(identity)) == r.identity {
			wrapped, err := keyfile.DecodeHex(digits)
			if err != nil {
				return nil, lines.Errorf("the key is cut off, or is not hex")
			}
			return wrapped, nil
		}
	}
	return nil, cmp.Or(lines.Err(), fmt.Errorf("%s has no line for the identity %q", in.name, r.identity))
}
