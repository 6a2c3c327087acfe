package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
)

func newSDF() *cobra.Command {
	return parent("sdf", "Make and list the numbered keys of the GM/T 0018 (SDF) library",
		newSDFKeygen(), newSDFKEK(), newSDFAdopt(), newSDFPassword(), newSDFList())
}

const maxSDFIndex = 9999

// An sdfRole is one of the keys of an index. The library finds it by its label.
type sdfRole struct {
	name string
	kind *keyfile.Kind
	uses []mechanisms.Use
}

// No public half wraps, so no other key leaves under an index by mistake. The SM2 signing key opens
// the envelope in which a key centre sends the encryption key.
var (
	sdfSign    = sdfRole{"sign", keyfile.SM2, []mechanisms.Use{mechanisms.Sign, mechanisms.Verify, mechanisms.Decrypt, mechanisms.Unwrap}}
	sdfEncrypt = sdfRole{"encrypt", keyfile.SM2, []mechanisms.Use{mechanisms.Encrypt, mechanisms.Decrypt, mechanisms.Unwrap, mechanisms.Derive}}
	sdfRSASign = sdfRole{"rsa-sign", keyfile.RSA, []mechanisms.Use{mechanisms.Sign, mechanisms.Verify}}
	sdfRSAEnc  = sdfRole{"rsa-encrypt", keyfile.RSA, []mechanisms.Use{mechanisms.Encrypt, mechanisms.Decrypt, mechanisms.Unwrap}}
	sdfKEK     = sdfRole{"kek", keyfile.SM4, []mechanisms.Use{mechanisms.Wrap, mechanisms.Unwrap}}
	sdfStored  = sdfRole{"sm4", keyfile.SM4, []mechanisms.Use{mechanisms.Encrypt, mechanisms.Decrypt, mechanisms.Sign, mechanisms.Verify}}

	// The keys of each of these have one access right, and so one password.
	sdfPairs   = []sdfRole{sdfSign, sdfEncrypt, sdfRSASign, sdfRSAEnc}
	sdfSecrets = []sdfRole{sdfKEK, sdfStored}
)

func (r sdfRole) label(index int) string { return fmt.Sprintf("sdf-%d-%s", index, r.name) }

func (r sdfRole) group() []sdfRole {
	if r.kind.Secret {
		return sdfSecrets
	}
	return sdfPairs
}

// attributes returns what a key of a class has in this role.
func (r sdfRole) attributes(index int, class ck.Class, password []byte) ck.Template {
	t := ck.Template{ck.Label.Text(r.label(index))}
	for _, use := range usesOfClass[class] {
		t.Set(use.Permit().Bool(slices.Contains(r.uses, use) && (use != mechanisms.Derive || class != ck.ClassPublicKey)))
	}
	if password != nil && (class == ck.ClassPrivateKey || class == ck.ClassSecretKey) {
		t.Set(ck.Password.Bytes(password))
	}
	if r.name == sdfKEK.name {
		// Only session keys leave under it, and none that it unwraps can leave again.
		t.Set(ck.AllowedMechanisms.Bytes(slices.Concat(ck.Ulong(0, ck.SM4ECB).Value, ck.Ulong(0, ck.SM4CBC).Value)),
			ck.WrapTemplate.Bytes(ck.Template{ck.Token.Bool(false), ck.Ulong(ck.ClassAttr, ck.ClassSecretKey)}.Flatten()),
			ck.UnwrapTemplate.Bytes(ck.Template{ck.Sensitive.Bool(true), ck.Extractable.Bool(false)}.Flatten()))
	}
	return t
}

// An sdfFunc is the body of a command that works on an index. The password is nil unless one was given.
type sdfFunc func(cmd *cobra.Command, s *session, index int, password []byte, args []string) error

func onSDFIndex(cmd *cobra.Command, run sdfFunc) *cobra.Command {
	cmd.Flags().String(password.flag, "", "guard the keys with the password in `FILE` (default: no password)")
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, args []string) error {
		index, err := strconv.Atoi(args[0])
		if err != nil || index < 1 || index > maxSDFIndex {
			return usagef("an index is a number from 1 to %d", maxSDFIndex)
		}
		var chosen []byte
		if path, _ := cmd.Flags().GetString(password.flag); cmd.Flags().Changed(password.flag) {
			if chosen, err = password.fromFile(cmd, path); err != nil {
				return err
			}
			defer clear(chosen)
			if len(chosen) == 0 {
				return fmt.Errorf("%s holds no password", path)
			}
		}
		return run(cmd, s, index, chosen, args[1:])
	})
}

// sdfKeys returns the private or secret keys that an index has in these roles.
func (s *session) sdfKeys(index int, roles ...sdfRole) (keys []object, err error) {
	for _, role := range roles {
		o, err := s.find(role.label(index), ck.ClassPrivateKey, ck.ClassSecretKey)
		if err != nil {
			return nil, err
		} else if o != nil {
			keys = append(keys, *o)
		}
	}
	return keys, nil
}

// checkSDFPassword refuses a second password for one access right.
func (s *session) checkSDFPassword(index int, role sdfRole, password []byte) error {
	keys, err := s.sdfKeys(index, role.group()...)
	for i := 0; i < len(keys) && err == nil && password != nil; i++ {
		if err = s.givePassword(keys[i], password); ck.Code(err) == ck.PINIncorrect {
			return fmt.Errorf("key %q has another password, and the keys of an index share one", keys[i].label())
		}
	}
	return err
}

// fillSDFIndex makes the keys that an index lacks in these roles, all or none. The first is imported if it is given.
func (s *session) fillSDFIndex(cmd *cobra.Command, index int, password []byte, given ck.Template, roles ...sdfRole) (err error) {
	if err := s.checkSDFPassword(index, roles[0], password); err != nil {
		return err
	}
	var made []ck.Handle
	var labels []string
	for i, role := range roles {
		var keys []object
		var handles []ck.Handle
		if keys, err = s.sdfKeys(index, role); err == nil && (keys == nil || i == 0 && given != nil) {
			handles, err = s.makeSDFKey(cmd, index, role, password, given)
			made, labels = append(made, handles...), append(labels, strconv.Quote(role.label(index)))
		}
		if given = nil; err != nil {
			for _, handle := range slices.DeleteFunc(made, func(h ck.Handle) bool { return h == 0 }) {
				err = errors.Join(err, s.Destroy(writable, handle))
			}
			return err
		}
	}
	if made == nil {
		return fmt.Errorf("token %q has the keys of index %d already; 'warphsm sdf list' shows them", s.info.Label, index)
	}
	return s.reportSDFIndex(cmd, index, password, "Made "+strings.Join(labels, " and "))
}

func (s *session) makeSDFKey(cmd *cobra.Command, index int, role sdfRole, password []byte, given ck.Template) ([]ck.Handle, error) {
	var options keyOptions
	if err := options.claim(cmd, s, role.label(index), role.kind); err != nil {
		return nil, err
	}
	finish := func(t ck.Template) ck.Template {
		t = options.apply(role.label(index), t)
		t.Set(role.attributes(index, object{Template: t}.class(), password)...)
		return t
	}
	if given != nil {
		handle, err := s.Create(writable, finish(given))
		return []ck.Handle{handle}, err
	}
	const rsaBits = 2048 // the most that SDF's structures hold
	return s.generate(role.kind, min(role.kind.Bits, rsaBits), finish)
}

func (s *session) reportSDFIndex(cmd *cobra.Command, index int, password []byte, done string) error {
	rows, err := s.sdfRows()
	if err != nil {
		return err
	}
	guard := "with no password"
	if password != nil {
		guard = "with a password"
	}
	return report(cmd, slices.DeleteFunc(rows, func(r sdfRow) bool { return r.Index != index }), "%s on token %q, %s.", done, s.info.Label, guard)
}

func newSDFKeygen() *cobra.Command {
	kind := keyfile.SM2.Name
	cmd := &cobra.Command{Use: "keygen INDEX", Short: "Make the signing and the encryption pair of an index", Args: arguments(1, 1)}
	addChoice(cmd, &kind, "type", "the kind of both pairs", keyfile.SM2.Name, keyfile.RSA.Name)
	return onSDFIndex(cmd, func(cmd *cobra.Command, s *session, index int, password []byte, _ []string) error {
		roles := slices.DeleteFunc(slices.Clone(sdfPairs), func(r sdfRole) bool { return r.kind.Name != kind })
		return s.fillSDFIndex(cmd, index, password, nil, roles...)
	})
}

func newSDFKEK() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "kek INDEX",
		Short: "Make a numbered SM4 key",
		Long: `Make a numbered SM4 key. The number gets two values: the KEK wraps session keys, and
SDF_GetSymmKeyHandle gives the other. With one for both, a caller could decrypt its session keys.`,
		Args: arguments(1, 1),
	}
	cmd.Flags().StringVar(&from, "from", "", "take the KEK from `FILE`, in hex, to share it with another device")
	return onSDFIndex(cmd, func(cmd *cobra.Command, s *session, index int, password []byte, _ []string) error {
		if from == "" {
			return s.fillSDFIndex(cmd, index, password, nil, sdfSecrets...)
		}
		contents, err := readKeyFile(cmd, from, keyfile.Options{Kind: keyfile.SM4})
		if err != nil {
			return err
		} else if len(contents.Keys) == 0 {
			return fmt.Errorf("%s holds no key", from)
		}
		defer clear(contents.Keys[0].Private.Bytes(ck.Value))
		return s.fillSDFIndex(cmd, index, password, contents.Keys[0].Private, sdfSecrets...)
	})
}

func newSDFAdopt() *cobra.Command {
	var as string
	cmd := &cobra.Command{Use: "adopt INDEX KEY", Short: "Give an index a key that is on the token, such as an imported one", Args: arguments(2, 2)}
	roles := append(slices.Clone(sdfPairs), sdfStored)
	names := wire.Map(roles, func(r sdfRole) string { return r.name })
	addChoice(cmd, &as, "as", "the key's role", names...)
	_ = cmd.MarkFlagRequired("as")
	return onSDFIndex(cmd, func(cmd *cobra.Command, s *session, index int, password []byte, args []string) error {
		role := roles[slices.Index(names, as)]
		key, err := s.privateKey(cmd, args[0])
		if err != nil {
			return err
		} else if key.kind() != role.kind {
			return fmt.Errorf("key %q is of type %s, and this role takes %s", args[0], key.kind().Name, role.kind.Name)
		}
		objects, err := s.named(args[0])
		if err = cmp.Or(err, new(keyOptions).claim(cmd, s, role.label(index), role.kind), s.checkSDFPassword(index, role, password)); err != nil {
			return err
		}
		// The private half goes first, since it alone may refuse.
		for _, o := range append([]object{key.object}, slices.DeleteFunc(objects, func(o object) bool { return o.handle == key.handle })...) {
			if err := s.SetAttributes(writable, o.handle, role.attributes(index, o.class(), password)); err != nil {
				return err
			}
		}
		return s.reportSDFIndex(cmd, index, password, fmt.Sprintf("Renamed %q to %q", args[0], role.label(index)))
	})
}

func newSDFPassword() *cobra.Command {
	var ofKEK bool
	cmd := &cobra.Command{
		Use:   "password INDEX",
		Short: "Give an index a password, or a new one",
		Long:  "Give an index a password, or a new one. The old one comes from $" + keyPassword.variable + ", or a prompt.",
		Args:  arguments(1, 1),
	}
	cmd.Flags().BoolVar(&ofKEK, "kek", false, "for the SM4 key of that number, and not the pairs")
	onSDFIndex(cmd, func(cmd *cobra.Command, s *session, index int, password []byte, _ []string) error {
		roles := sdfPairs
		if ofKEK {
			roles = sdfSecrets
		}
		keys, err := s.sdfKeys(index, roles...)
		if err == nil && keys == nil {
			return fmt.Errorf("token %q has no such keys at index %d; 'warphsm sdf list' shows what it has", s.info.Label, index)
		} else if err = cmp.Or(err, s.unlock(cmd, keys...)); err != nil {
			return err
		}
		for _, key := range keys {
			if err := s.SetAttributes(writable, key.handle, ck.Template{ck.Password.Bytes(password)}); err != nil {
				return fmt.Errorf("key %q: %w", key.label(), err)
			}
		}
		return s.reportSDFIndex(cmd, index, password, fmt.Sprint("Guarded index ", index))
	})
	_ = cmd.MarkFlagRequired(password.flag)
	return cmd
}

// An sdfRow is a numbered key as the commands report it.
type sdfRow struct {
	Index    int    `json:"index"`
	Role     string `json:"role"`
	Type     string `json:"type"`
	Label    string `json:"label"`
	Password bool   `json:"password"`
}

func (s *session) sdfRows() (rows []sdfRow, err error) {
	var keys []object
	for _, class := range []ck.Class{ck.ClassPrivateKey, ck.ClassSecretKey} {
		err = cmp.Or(err, s.eachObject(ck.Template{ck.Ulong(ck.ClassAttr, class)}, func(o object) { keys = append(keys, o) }, rowAttributes()...))
	}
	for _, key := range keys {
		row := sdfRow{Type: key.kind().Name, Label: key.label()}
		_, _ = fmt.Sscanf(row.Label, "sdf-%d-%s", &row.Index, &row.Role)
		if slices.ContainsFunc(slices.Concat(sdfPairs, sdfSecrets), func(r sdfRole) bool { return r.label(row.Index) == row.Label }) {
			row.Password = s.hasPassword(key)
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b sdfRow) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Role, b.Role)) })
	return rows, err
}

func newSDFList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the numbered keys", Args: arguments(0, 0)}
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, _ []string) error {
		rows, err := s.sdfRows()
		if err != nil {
			return err
		}
		return reportTable(cmd, rows, "INDEX\tROLE\tTYPE\tLABEL\tPASSWORD", func(r sdfRow) []any {
			return []any{r.Index, r.Role, r.Type, r.Label, map[bool]string{true: "yes", false: "no"}[r.Password]}
		})
	})
}
