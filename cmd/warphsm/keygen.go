package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

func init() { register(groupKeys, newKeygen) }

// keyOptions are the flags of every command that makes a key.
type keyOptions struct {
	id                                  []byte
	extractable, wrapping, clearUserKey bool
}

func (o *keyOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BytesHexVar(&o.id, "key-id", nil, "the key's CKA_ID, in `HEX` (default: random)")
	cmd.Flags().BoolVar(&o.extractable, "extractable", false, "let the key leave the token, wrapped")
}

// addPolicyFlags adds the flags that suit only some kinds of key.
func (o *keyOptions) addPolicyFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wrapping, "wrapping", false, "make a key that wraps and unwraps other keys, and does nothing else")
	cmd.Flags().BoolVar(&o.clearUserKey, "allow-clear-user-keys", false, "let this SM9 master key's user keys leave the token unwrapped")
}

// claim checks that a new key's label and ID are free, and draws an ID if none was given.
func (o *keyOptions) claim(s *session, label string, kind *keyfile.Kind) error {
	if label == "" || label != printable(label) || strings.HasPrefix(label, idPrefix) {
		return usagef("a key's label is printable text that does not start with %q", idPrefix)
	}
	if o.clearUserKey && kind.User() == nil {
		return usagef("--allow-clear-user-keys is for SM9 master keys")
	}
	if o.wrapping && (cipherSchemes[kind] == nil || kind.IsSM9()) {
		return usagef("a key of type %s cannot wrap others", kind.Name)
	}
	if len(o.id) == 0 {
		o.id = make([]byte, 8)
		_, _ = rand.Read(o.id)
	}
	for _, name := range []string{label, fmt.Sprintf("%s%x", idPrefix, o.id)} {
		taken, err := s.named(name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(taken, object.isKey) {
			return fmt.Errorf("token %q has a key %q already; choose another name, or delete that key", s.info.Label, name)
		}
	}
	return nil
}

// wrappingUses keeps a wrapping key from decrypting what it wrapped.
var wrappingUses = map[ck.Class]ck.Template{
	ck.ClassPublicKey:  {ck.Wrap.Bool(true), ck.Encrypt.Bool(false), ck.Verify.Bool(false)},
	ck.ClassPrivateKey: {ck.Unwrap.Bool(true), ck.Decrypt.Bool(false), ck.Sign.Bool(false), ck.Derive.Bool(false)},
	ck.ClassSecretKey: {
		ck.Wrap.Bool(true), ck.Unwrap.Bool(true), ck.Encrypt.Bool(false), ck.Decrypt.Bool(false),
		ck.Sign.Bool(false), ck.Verify.Bool(false), ck.Derive.Bool(false),
	},
}

// apply returns a key's template with its name and the flags' attributes added.
func (o *keyOptions) apply(label string, template ck.Template) ck.Template {
	class := object{Template: template}.class()
	template = slices.Concat(template, ck.Template{ck.Token.Bool(true), ck.Label.Text(label), ck.ID.Bytes(o.id)})
	if o.wrapping {
		template.Set(wrappingUses[class]...)
	}
	if class == ck.ClassPublicKey {
		return append(template, ck.Private.Bool(false))
	}
	if o.clearUserKey {
		template.Set(ck.DeriveTemplate.Bytes(ck.Template{ck.Sensitive.Bool(false)}.Flatten()))
	}
	return append(template, ck.Extractable.Bool(o.extractable))
}

func newKeygen() *cobra.Command {
	var options keyOptions
	var bits int
	kindName := keyfile.SM2.Name
	cmd := &cobra.Command{Use: "keygen LABEL", Short: "Generate a key on the token", Args: arguments(1, 1)}
	addChoice(cmd, &kindName, "type", "the kind of key", kindNames(func(k *keyfile.Kind) bool { return k.Generate != keyfile.NotGenerated })...)
	cmd.Flags().IntVar(&bits, "bits", 0, "the size of an rsa (default 3072), aes or hmac (default 256) key")
	options.addFlags(cmd)
	options.addPolicyFlags(cmd)
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, args []string) error {
		kind := keyfile.KindNamed(kindName)
		if bits != 0 && (kind.Bits == 0 || bits < 0 || bits%8 != 0) {
			return usagef("--bits is for rsa, aes and hmac keys, and takes a multiple of 8")
		}
		if err := options.claim(s, args[0], kind); err != nil {
			return err
		}
		handles, err := s.generate(kind, cmp.Or(bits, kind.Bits), func(t ck.Template) ck.Template { return options.apply(args[0], t) })
		if err != nil {
			return err
		}
		return s.reportMade(cmd, "Generated", args[0], handles...)
	})
}

func (s *session) generate(kind *keyfile.Kind, bits int, finish func(ck.Template) ck.Template) ([]ck.Handle, error) {
	call := ck.Call{Mechanism: kind.Generate}
	if kind.Secret {
		template := kind.Template(ck.ClassSecretKey)
		if bits != 0 {
			template.Set(ck.Ulong(ck.ValueLen, bits/8))
		}
		key, err := s.GenerateKey(writable, call, finish(template))
		return []ck.Handle{key}, err
	}
	template := kind.Template(ck.ClassPublicKey)
	if bits != 0 {
		template.Set(ck.Ulong(ck.ModulusBits, bits))
	}
	public, private, err := s.GenerateKeyPair(writable, call, finish(template), finish(kind.Template(ck.ClassPrivateKey)))
	return []ck.Handle{private, public}, err
}

// reportMade tells of the objects that a command has made.
func (s *session) reportMade(cmd *cobra.Command, verb, label string, handles ...ck.Handle) error {
	var made []object
	for _, handle := range handles {
		o, err := s.object(handle)
		if err != nil {
			return err
		}
		made = append(made, o)
	}
	return report(cmd, rowsOf(made), "%s %q on token %q: %s.", verb, label, s.info.Label, summary(made))
}
