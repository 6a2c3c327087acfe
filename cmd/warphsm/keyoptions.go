package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/server/wire"
)

// keyOptions are the flags of every command that makes a key.
type keyOptions struct {
	id                                  []byte
	uses                                []string
	extractable, wrapping, clearUserKey bool
	trusted, wrapWithTrusted            bool
}

func (o *keyOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BytesHexVar(&o.id, "key-id", nil, "the key's CKA_ID, in `HEX` (default: random)")
	cmd.Flags().BoolVar(&o.extractable, "extractable", false, "let the key leave the token, wrapped")
}

// addPolicyFlags adds the flags that suit only some kinds of key. The command must take the SO PIN too.
func (o *keyOptions) addPolicyFlags(cmd *cobra.Command) {
	o.addUseFlag(cmd, "all but derive")
	cmd.Flags().BoolVar(&o.wrapping, "wrapping", false, "make a key that wraps and unwraps other keys, and does nothing else")
	cmd.Flags().BoolVar(&o.trusted, "trusted", false, "have the SO vouch for this wrapping key (needs the SO PIN too)")
	cmd.Flags().BoolVar(&o.wrapWithTrusted, "wrap-with-trusted", false, "let this key, or an SM9 master key's user keys, leave only under a trusted key")
	cmd.Flags().BoolVar(&o.clearUserKey, "allow-clear-user-keys", false, "let this SM9 master key's user keys leave the token unwrapped")
	cmd.MarkFlagsMutuallyExclusive("use", "wrapping")
	cmd.MarkFlagsMutuallyExclusive("trusted", "extractable")
	cmd.MarkFlagsMutuallyExclusive("wrap-with-trusted", "allow-clear-user-keys")
}

func (o *keyOptions) addUseFlag(cmd *cobra.Command, byDefault string) {
	cmd.Flags().StringSliceVar(&o.uses, "use", nil, "the key's only `USES`: "+strings.Join(dataUseNames, ", ")+" (default: "+byDefault+")")
	_ = cmd.RegisterFlagCompletionFunc("use", cobra.FixedCompletions(dataUseNames, cobra.ShellCompDirectiveNoFileComp))
}

// dataUses are the uses other than wrapping. On a pair, either of two that go together gives both.
var dataUses = [][2]mechanisms.Use{
	{mechanisms.Sign, mechanisms.Verify}, {mechanisms.Verify, mechanisms.Sign},
	{mechanisms.Encrypt, mechanisms.Decrypt}, {mechanisms.Decrypt, mechanisms.Encrypt},
	{mechanisms.Derive, mechanisms.Derive},
}

var dataUseNames = wire.Map(dataUses, func(pair [2]mechanisms.Use) string { return pair[0].String() })

var allMechanisms = sync.OnceValue(catalog.All.Mechanisms)

// serves reports whether any mechanism puts a kind of key to a use.
func serves(kind *keyfile.Kind, use mechanisms.Use) bool {
	if kind == keyfile.RSAPSS || kind.Type == ck.KeyECEdwards {
		return use == mechanisms.Sign || use == mechanisms.Verify
	}
	return slices.ContainsFunc(allMechanisms(), func(m *mechanisms.Mechanism) bool {
		return slices.Contains(m.Keys, kind.Type) && m.Supports(use)
	})
}

func (o *keyOptions) check(kind *keyfile.Kind) error {
	switch {
	case o.uses != nil && len(o.uses) == 0:
		return usagef("--use takes %s", strings.Join(dataUseNames, ", "))
	case o.clearUserKey && kind.User() == nil:
		return usagef("--allow-clear-user-keys is for SM9 master keys")
	case o.wrapping && wrapCalls[kind].Mechanism == 0:
		return usagef("a key of type %s cannot wrap others", kind.Name)
	case o.trusted && !o.wrapping:
		return usagef("--trusted goes with --wrapping")
	case o.uses != nil && kind.User() != nil:
		return usagef("an SM9 master key has one use, and takes no --use")
	}
	if o.uses == nil && kind.Type == ck.KeyECMontgomery { // it has no other
		o.uses = []string{mechanisms.Derive.String()}
	}
	for i, name := range o.uses {
		o.uses[i] = strings.ToLower(strings.TrimSpace(name))
		switch at := slices.Index(dataUseNames, o.uses[i]); {
		case at < 0:
			return usagef("--use takes %s, and not %q", strings.Join(dataUseNames, ", "), name)
		case kind.Type == ck.KeyMLKEM:
			return usagef("an ML-KEM key has one use, and takes no --use")
		case !serves(kind, dataUses[at][0]):
			return usagef("a key of type %s cannot %s", kind.Name, o.uses[i])
		}
	}
	return nil
}

// claim checks the flags, and that a new key's label and ID are free. It draws an ID if none was
// given, and for a trusted key it leaves the SO logged in.
func (o *keyOptions) claim(cmd *cobra.Command, s *session, label string, kind *keyfile.Kind) error {
	if err := o.check(kind); err != nil {
		return err
	}
	if len(o.id) == 0 {
		o.id = make([]byte, 8)
		_, _ = rand.Read(o.id)
	}
	if err := s.checkFree(label, o.id, object.isKey); err != nil {
		return err
	}
	if !o.trusted {
		return nil
	}
	if err := s.Logout(); err != nil {
		return err
	}
	return s.logIn(cmd, ck.UserSO)
}

// checkFree checks that no object which is in the way has a label, or an ID if one is given.
func (s *session) checkFree(label string, id []byte, inTheWay func(object) bool) error {
	if label == "" || label != printable(label) || strings.HasPrefix(label, idPrefix) {
		return usagef("a key's label is printable text that does not start with %q", idPrefix)
	}
	for _, name := range []string{label, fmt.Sprintf("%s%x", idPrefix, id)}[:1+min(1, len(id))] {
		taken, err := s.named(name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(taken, inTheWay) {
			return fmt.Errorf("token %q has a key %q already; choose another name, or delete that key", s.info.Label, name)
		}
	}
	return nil
}

// usesOfClass lists the uses that a key of each class has an attribute for.
var usesOfClass = map[ck.Class][]mechanisms.Use{
	ck.ClassPublicKey:  {mechanisms.Verify, mechanisms.VerifyRecover, mechanisms.Encrypt, mechanisms.Wrap, mechanisms.Derive},
	ck.ClassPrivateKey: {mechanisms.Sign, mechanisms.SignRecover, mechanisms.Decrypt, mechanisms.Unwrap, mechanisms.Derive},
	ck.ClassSecretKey: {
		mechanisms.Sign, mechanisms.Verify, mechanisms.Encrypt, mechanisms.Decrypt, mechanisms.Wrap, mechanisms.Unwrap, mechanisms.Derive,
	},
}

func (o *keyOptions) allows(class ck.Class, use mechanisms.Use) bool {
	if o.wrapping {
		return use == mechanisms.Wrap || use == mechanisms.Unwrap
	}
	return slices.ContainsFunc(dataUses, func(pair [2]mechanisms.Use) bool {
		return slices.Contains(o.uses, pair[0].String()) && (use == pair[0] || use == pair[1] && class != ck.ClassSecretKey)
	})
}

// apply returns a key's template with its name and the flags' attributes added.
func (o *keyOptions) apply(label string, template ck.Template) ck.Template {
	class := object{Template: template}.class()
	template = slices.Concat(template, ck.Template{ck.Token.Bool(true), ck.Label.Text(label), ck.ID.Bytes(o.id)})
	if o.wrapping || o.uses != nil {
		for _, use := range usesOfClass[class] {
			template.Set(use.Permit().Bool(o.allows(class, use)))
		}
	}
	if o.trusted && class != ck.ClassPrivateKey {
		template.Set(ck.Trusted.Bool(true))
	}
	if class == ck.ClassPublicKey || o.trusted { // the SO sees no private object
		template.Set(ck.Private.Bool(false))
	}
	if class == ck.ClassPublicKey {
		return template
	}
	if o.clearUserKey {
		template.Set(ck.DeriveTemplate.Bytes(ck.Template{ck.Sensitive.Bool(false)}.Flatten()))
	}
	// A card's master key: its results would be the cards' keys.
	if kind := keyfile.KindOf(template); (kind == keyfile.SM4 || kind == keyfile.AES) && slices.Equal(o.uses, []string{mechanisms.Derive.String()}) {
		template.Set(ck.DeriveTemplate.Bytes(ck.Template{ck.Sensitive.Bool(true)}.Flatten()))
	}
	if o.wrapWithTrusted {
		template.Set(ck.WrapWithTrusted.Bool(true))
	}
	return append(template, ck.Extractable.Bool(o.extractable))
}
