package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
)

func newRename() *cobra.Command {
	var id []byte
	cmd := &cobra.Command{Use: "rename KEY LABEL", Short: "Rename a key: both halves, and its certificates", Args: arguments(2, 2), ValidArgsFunction: completeKey}
	cmd.Flags().BytesHexVar(&id, "key-id", nil, "also give it this CKA_ID, in `HEX`")
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, args []string) error {
		objects, err := s.wholeKey(args[0])
		if err != nil {
			return err
		}
		label := args[1]
		if err := s.checkFree(label, id, func(o object) bool {
			return !slices.ContainsFunc(objects, func(own object) bool { return own.handle == o.handle })
		}); err != nil {
			return err
		}
		chain, err := s.chainOf(objects[0].label())
		if err != nil {
			return err
		}
		return s.change(cmd, "Renamed", label, slices.Concat(objects, chain), func(o object) ck.Template {
			if slices.ContainsFunc(chain, func(link object) bool { return link.handle == o.handle }) {
				return ck.Template{ck.Label.Text(label + strings.TrimPrefix(o.label(), objects[0].label()))}
			} else if len(id) > 0 && o.class() != ck.ClassData {
				return ck.Template{ck.Label.Text(label), ck.ID.Bytes(id)}
			}
			return ck.Template{ck.Label.Text(label)}
		})
	})
}

// wholeKey returns the objects of a name, of which there is at least one.
func (s *session) wholeKey(name string) ([]object, error) {
	objects, err := s.named(name)
	if err == nil && len(objects) == 0 {
		return nil, s.errNoKey(name)
	} else if err != nil {
		return nil, err
	}
	return objects, checkOneKey(name, objects)
}

var chainLabel = regexp.MustCompile(`^(.*) chain \d+$`)

// chainOf returns the certificates that import stored beside a key's own.
func (s *session) chainOf(label string) (chain []object, err error) {
	err = s.eachObject(ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassCertificate)}, func(o object) {
		if parts := chainLabel.FindStringSubmatch(o.label()); parts != nil && parts[1] == label {
			chain = append(chain, o)
		}
	}, ck.ClassAttr, ck.Label, ck.Modifiable, ck.Value)
	return chain, err
}

func newRestrict() *cobra.Command {
	var options keyOptions
	var unextractable bool
	cmd := &cobra.Command{Use: "restrict KEY", Short: "Take uses away from a key, or keep it on the token for good", Args: arguments(1, 1), ValidArgsFunction: completeKey}
	options.addUseFlag(cmd, "those that it has")
	cmd.Flags().BoolVar(&unextractable, "unextractable", false, "never let the key leave the token again")
	cmd.Flags().BoolVar(&options.wrapWithTrusted, "wrap-with-trusted", false, "from now on, let the key leave only under a trusted key")
	cmd.MarkFlagsOneRequired("use", "unextractable", "wrap-with-trusted")
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, args []string) error {
		objects, err := s.wholeKey(args[0])
		if err != nil {
			return err
		}
		if objects = slices.DeleteFunc(objects, func(o object) bool { return !o.isKey() }); len(objects) == 0 {
			return s.errNoKey(args[0])
		}
		if err := options.checkHeld(objects); err != nil {
			return err
		}
		if (unextractable || options.wrapWithTrusted) && len(objects) == 1 && objects[0].class() == ck.ClassPublicKey {
			return s.errOnlyPublic(args[0])
		}
		return s.change(cmd, "Restricted", objects[0].label(), objects, func(o object) (changes ck.Template) {
			for _, use := range usesOfClass[o.class()] {
				if options.uses != nil && o.Bool(use.Permit()) && !options.allows(o.class(), use) {
					changes.Set(use.Permit().Bool(false))
				}
			}
			if unextractable && o.class() != ck.ClassPublicKey {
				changes.Set(ck.Extractable.Bool(false))
			}
			if options.wrapWithTrusted && o.class() != ck.ClassPublicKey {
				changes.Set(ck.WrapWithTrusted.Bool(true))
			}
			return changes
		})
	})
}

// checkHeld checks that a key has the uses that it is to keep.
func (o *keyOptions) checkHeld(halves []object) error {
	if err := o.check(halves[0].kind()); err != nil {
		return err
	}
	for _, name := range o.uses {
		if !slices.ContainsFunc(halves, func(half object) bool { return slices.Contains(half.row().Uses, name) }) {
			return fmt.Errorf("key %q cannot %s, and restrict only takes uses away", halves[0].label(), name)
		}
	}
	return nil
}

// change edits the objects of a key, unless one of them cannot be edited.
func (s *session) change(cmd *cobra.Command, verb, label string, objects []object, changes func(object) ck.Template) error {
	if i := slices.IndexFunc(objects, func(o object) bool { return !o.Bool(ck.Modifiable) }); i >= 0 {
		return fmt.Errorf("the %s of %q is not modifiable", classNames[objects[i].class()], objects[i].label())
	}
	var handles []ck.Handle
	for i, o := range objects {
		if err := s.SetAttributes(writable, o.handle, changes(o)); err != nil && i > 0 {
			return errors.Join(err, fmt.Errorf("these are changed already: %s", summary(objects[:i])))
		} else if err != nil {
			return err
		}
		handles = append(handles, o.handle)
	}
	return s.reportMade(cmd, verb, label, handles...)
}
