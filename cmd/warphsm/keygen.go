package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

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
		if err := options.claim(cmd, s, args[0], kind); err != nil {
			return err
		}
		handles, err := s.generate(kind, cmp.Or(bits, kind.Bits), func(t ck.Template) ck.Template { return options.apply(args[0], t) })
		if err != nil {
			return err
		}
		return s.reportMade(cmd, "Generated", args[0], handles...)
	}, soPIN)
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
