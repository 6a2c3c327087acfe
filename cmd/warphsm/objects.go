package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
)

// An object is a key, certificate or data object, with every attribute that is not secret.
type object struct {
	handle ck.Handle
	ck.Template
}

func (o object) label() string       { return string(o.Bytes(ck.Label)) }
func (o object) id() string          { return hex.EncodeToString(o.Bytes(ck.ID)) }
func (o object) kind() *keyfile.Kind { return keyfile.KindOf(o.Template) }

func (o object) class() ck.Class {
	class, _ := o.Ulong(ck.ClassAttr)
	return ck.Class(class)
}

func (o object) isKey() bool {
	_, typed := o.Get(ck.KeyTypeAttr)
	return typed
}

var classNames = map[ck.Class]string{
	ck.ClassPrivateKey: "private key", ck.ClassPublicKey: "public key", ck.ClassSecretKey: "secret key",
	ck.ClassCertificate: "certificate", ck.ClassData: "data",
}

// listedUses are those that the commands report.
var listedUses = []mechanisms.Use{
	mechanisms.Sign, mechanisms.Verify, mechanisms.Encrypt, mechanisms.Decrypt, mechanisms.Wrap, mechanisms.Unwrap, mechanisms.Derive,
	mechanisms.Encapsulate, mechanisms.Decapsulate,
}

// can reports whether a key has a use. Its attributes may permit one that no mechanism gives its kind.
func (o object) can(use mechanisms.Use) bool {
	if !o.Bool(use.Permit()) {
		return false
	}
	switch kind := o.kind(); {
	case use == mechanisms.Encapsulate || use == mechanisms.Decapsulate:
		return kind.Type == ck.KeyMLKEM // SM9's are listed as derive
	case use == mechanisms.Derive && o.class() == ck.ClassPublicKey:
		return kind == keyfile.SM9Enc // encapsulation
	case kind.User() != nil && o.class() == ck.ClassPrivateKey, kind == keyfile.SM9Exchange, kind == keyfile.SM9ExchangeUser:
		return use == mechanisms.Derive
	default:
		return serves(kind, use)
	}
}

// objectRow is an object as the commands report it.
type objectRow struct {
	Label    string   `json:"label"`
	Class    string   `json:"class"`
	Type     string   `json:"type,omitempty"`
	ID       string   `json:"id"`
	Identity string   `json:"identity,omitempty"`
	Uses     []string `json:"uses,omitempty"`
}

// rowAttributes returns all that row reads.
func rowAttributes() []ck.Attribute {
	attributes := []ck.Attribute{ck.ClassAttr, ck.Label, ck.ID, ck.KeyTypeAttr, ck.ECParams, ck.SM9ID, ck.SM9HID, ck.ParameterSet, ck.AllowedMechanisms, ck.Extractable}
	return append(attributes, wire.Map(listedUses, mechanisms.Use.Permit)...)
}

func (o object) row() objectRow {
	row := objectRow{Label: o.label(), Class: cmp.Or(classNames[o.class()], o.class().String()), ID: o.id(), Identity: string(o.Bytes(ck.SM9ID))}
	if o.isKey() {
		row.Type = o.kind().Name
	}
	for _, use := range listedUses {
		if o.can(use) {
			row.Uses = append(row.Uses, use.String())
		}
	}
	if o.Bool(ck.Extractable) {
		row.Uses = append(row.Uses, "extractable")
	}
	return row
}

func (a objectRow) compare(b objectRow) int {
	return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Class, b.Class))
}

func rowsOf(objects []object) []objectRow { return wire.Map(objects, object.row) }

// summary words a few objects, as in "sm2 private key, sm2 public key, certificate".
func summary(objects []object) string {
	parts := wire.Map(rowsOf(objects), func(row objectRow) string { return strings.TrimSpace(row.Type + " " + row.Class) })
	return strings.Join(parts, ", ")
}

// object reads the attributes that are named, or else all.
func (s *session) object(handle ck.Handle, attributes ...ck.Attribute) (object, error) {
	values, err := s.Attributes(handle, attributes)
	o := object{handle: handle}
	for _, value := range values {
		if value.Refusal == 0 {
			o.Template = append(o.Template, value.Attr)
		}
	}
	return o, err
}

// eachObject visits the visible objects that match a template.
func (s *session) eachObject(template ck.Template, visit func(object), attributes ...ck.Attribute) error {
	handles, err := s.Find(template)
	if err != nil {
		return err
	}
	for _, handle := range handles {
		o, err := s.object(handle, attributes...)
		if ck.Code(err) == ck.ObjectHandleInvalid {
			continue // Another process destroyed it since the search.
		} else if err != nil {
			return err
		}
		visit(o)
	}
	return nil
}

func (s *session) objects(template ck.Template) (objects []object, err error) {
	err = s.eachObject(template, func(o object) { objects = append(objects, o) })
	return objects, err
}

// idPrefix marks a key's name as its CKA_ID in hex, and not its label.
const idPrefix = "id:"

// named returns the objects with a label or an ID. They are one key, perhaps with a certificate.
func (s *session) named(name string) ([]object, error) {
	search := ck.Label.Text(name)
	if digits, byID := strings.CutPrefix(name, idPrefix); byID {
		id, err := keyfile.DecodeHex([]byte(digits))
		if err != nil {
			return nil, usagef("%s must be followed by hex digits", idPrefix)
		}
		search = ck.ID.Bytes(id)
	}
	if len(search.Value) == 0 {
		return nil, usagef("the key's name is empty")
	}
	objects, err := s.objects(ck.Template{search})
	for i, o := range objects {
		if slices.ContainsFunc(objects[:i], func(other object) bool { return o.isKey() && other.class() == o.class() }) {
			return nil, fmt.Errorf("%q names several keys; choose one by its label or as %sHEX, which 'warphsm list' shows", name, idPrefix)
		}
	}
	return objects, err
}

func (s *session) errNoKey(name string) error {
	return fmt.Errorf("token %q has no key %q; 'warphsm list' shows what it has", s.info.Label, name)
}

func (s *session) errOnlyPublic(name string) error {
	return fmt.Errorf("token %q has only the public half of %q", s.info.Label, name)
}

func newList() *cobra.Command {
	var public bool
	cmd := &cobra.Command{Use: "list", Short: "List a token's keys and certificates", Args: arguments(0, 0)}
	cmd.Flags().BoolVar(&public, "public", false, "list only what needs no PIN")
	return onToken(cmd, func(cmd *cobra.Command, s *session, _ []string) error {
		if !public {
			if err := s.logIn(cmd, ck.UserNormal); err != nil {
				return err
			}
		}
		var rows []objectRow
		if err := s.eachObject(nil, func(o object) { rows = append(rows, o.row()) }, rowAttributes()...); err != nil {
			return err
		}
		slices.SortStableFunc(rows, objectRow.compare)
		return reportTable(cmd, rows, "LABEL\tCLASS\tTYPE\tID\tUSES", func(r objectRow) []any {
			return []any{r.Label, r.Class, r.Type, r.ID, strings.Join(r.Uses, ",")}
		})
	}, userPIN)
}

func newDelete() *cobra.Command {
	var certificateOnly bool
	cmd := &cobra.Command{
		Use:               "delete KEY",
		Short:             "Delete a key: both halves, and its certificate",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeKey,
	}
	cmd.Flags().BoolVar(&certificateOnly, "certificate", false, "delete only the certificate")
	addYesFlag(cmd)
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, args []string) error {
		objects, err := s.named(args[0])
		if err != nil {
			return err
		}
		if certificateOnly {
			objects = slices.DeleteFunc(objects, func(o object) bool { return o.class() != ck.ClassCertificate })
		}
		if len(objects) == 0 {
			return s.errNoKey(args[0])
		}
		if err := confirm(cmd, "%q (%s)", args[0], summary(objects)); err != nil {
			return err
		}
		for _, o := range objects {
			if err := s.Destroy(writable, o.handle); err != nil {
				return err
			}
		}
		return report(cmd, rowsOf(objects), "Deleted %q: %s.", args[0], summary(objects))
	})
}
