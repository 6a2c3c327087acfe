package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

type importer struct {
	keyOptions
	kind, unwrapWith, identity, master string
}

func newImport() *cobra.Command {
	var im importer
	cmd := &cobra.Command{
		Use:   "import LABEL FILE",
		Short: "Import a key, certificates or both from a file",
		Long: `Import a key, certificates or both. The file may be PEM or DER (PKCS#8, encrypted
or not, SEC 1, PKCS#1, a public key, certificates or a PKCS#7 chain), PKCS#12, CFCA's .sm2,
or hex. A certificate joins the key that it certifies.

With --unwrap-with, it may be what 'warphsm export' writes, or an SM2 key in an envelope of
GB/T 35276 or SKF, in a GM/T 0092 response, or in GM/T 0010 enveloped data. With --type as
well, a file in no other form is taken for a bare wrapped key.`,
		Args: arguments(2, 2),
	}
	addChoice(cmd, &im.kind, "type", "the kind of key, for a file that does not say", kindNames(func(*keyfile.Kind) bool { return true })...)
	cmd.Flags().StringVar(&im.unwrapWith, "unwrap-with", "", "the `KEY` on the token that opens a wrapped or enveloped key")
	cmd.Flags().Var(identityFlag{&im.identity}, "id", "the `IDENTITY` of an SM9 user key")
	cmd.Flags().StringVar(&im.master, "master-pubkey", "", "the master public key of an SM9 user key whose `FILE` has none")
	im.addFlags(cmd)
	im.addPolicyFlags(cmd)
	return loggedIn(cmd, ck.UserNormal, im.run, password, soPIN)
}

// readKeyFile parses a file of keys and certificates, and names it in any error.
func readKeyFile(cmd *cobra.Command, path string, options keyfile.Options) (*keyfile.Contents, error) {
	data, err := readFile(cmd, path, keyfile.MaxSize)
	if err != nil {
		return nil, err
	}
	defer clear(data)
	contents, err := keyfile.Parse(data, options)
	if err == nil && len(contents.Keys) > 1 {
		err = fmt.Errorf("the file holds %d keys; split it, with one in each", len(contents.Keys))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return contents, nil
}

// A newObject is an object that is yet to be made.
type newObject struct {
	create maker
	ck.Template
}

func (im *importer) run(cmd *cobra.Command, s *session, args []string) error {
	label, path := args[0], args[1]
	options := keyfile.Options{
		Kind:     keyfile.KindNamed(im.kind),
		Password: sync.OnceValues(func() ([]byte, error) { return password.read(cmd) }),
	}
	if im.unwrapWith != "" {
		options.Decrypt = func(ciphertext []byte) ([]byte, error) { return im.decrypt(cmd, s, ciphertext) }
	}
	contents, err := readKeyFile(cmd, path, options)
	if err != nil {
		return err
	}
	var objects []newObject
	for _, key := range contents.Keys {
		defer catalog.All.Wipe(key.Private)
		if objects, err = im.keyObjects(cmd, s, label, key); err != nil {
			return err
		}
	}
	certificates, err := im.certificateObjects(s, label, contents)
	if err != nil {
		return err
	}
	signing, err := im.signingCertificates(s, contents.Signing)
	if err != nil {
		return err
	}
	handles, err := s.createAll(slices.Concat(objects, certificates, signing))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, left := range contents.Left {
		cmd.PrintErrf("warphsm: %s also holds %s, which a token does not keep\n", printable(path), left)
	}
	return s.reportMade(cmd, "Imported", label, handles...)
}

func (im *importer) decrypt(cmd *cobra.Command, s *session, ciphertext []byte) ([]byte, error) {
	key, err := s.privateKey(cmd, im.unwrapWith)
	if err != nil {
		return nil, err
	}
	plain, err := decryptSM2(key, nil, bytes.Clone(ciphertext))
	if err != nil {
		return nil, fmt.Errorf("key %q does not open this enveloped key: %w", im.unwrapWith, err)
	}
	return plain, nil
}

func (im *importer) keyObjects(cmd *cobra.Command, s *session, label string, key *keyfile.Key) (objects []newObject, err error) {
	create := maker(s.create)
	if key.Wrapped != nil {
		if create, err = im.unwrapper(cmd, s, key); err == nil {
			err = s.findPublicHalf(create, key)
		}
	}
	switch {
	case err != nil:
	case key.Kind.IsSM9User():
		err = im.completeUserKey(cmd, s, key, create)
	case im.identity != "" || im.master != "":
		err = usagef("--id and --master-pubkey are for SM9 user keys, and this key is of type %s", key.Kind.Name)
	case im.trusted && key.Private != nil && key.Public != nil:
		err = usagef("the private half would open what the trusted half wraps; import the public key alone")
	}
	if err != nil {
		return nil, err
	}
	if err := im.claim(cmd, s, label, key.Kind); err != nil {
		return nil, err
	}
	for _, half := range []newObject{{create, key.Private}, {s.create, key.Public}} {
		if half.Template != nil {
			objects = append(objects, newObject{half.create, im.apply(label, half.Template)})
		}
	}
	return objects, nil
}

// completeUserKey adds what gmsm's files leave out.
func (im *importer) completeUserKey(cmd *cobra.Command, s *session, key *keyfile.Key, create maker) error {
	if im.identity == "" {
		return usagef("an SM9 user key's file does not hold its identity; give it with --id")
	}
	key.Private.Set(ck.SM9ID.Text(im.identity))
	if im.master != "" {
		master, err := fileKey(cmd, im.master, key.Kind.Master())
		if err != nil {
			return err
		}
		key.Private.Set(ck.SM9MasterPublic.Bytes(master.Bytes(ck.Value)))
	}
	if _, ok := key.Private.Get(ck.SM9MasterPublic); !ok {
		return usagef("this SM9 user key's file does not hold the master public key; give it with --master-pubkey")
	}
	return s.tryUserKey(key.Private, create)
}

// certificateObjects gives the key's own certificate its label and ID, by which clients pair the
// two. The others are taken for its chain.
func (im *importer) certificateObjects(s *session, label string, contents *keyfile.Contents) (objects []newObject, err error) {
	if len(contents.Certificates) == 0 {
		return nil, nil
	}
	existing, err := s.named(label)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(existing, func(o object) bool { return o.class() == ck.ClassCertificate }) {
		return nil, fmt.Errorf("%q has a certificate already; remove it with 'warphsm delete --certificate'", label)
	}
	existing = slices.DeleteFunc(existing, func(o object) bool { return !o.isKey() })
	for _, key := range contents.Keys {
		existing = append(existing, object{Template: append(slices.Clip(key.Public), ck.ID.Bytes(im.id))})
	}
	own, id := 0, im.id
	if len(existing) > 0 {
		id = existing[0].Bytes(ck.ID)
		if own = slices.IndexFunc(contents.Certificates, existing[0].certifiedBy); own < 0 && !contents.Senders {
			return nil, fmt.Errorf("no certificate in the file is for the key %q", label)
		}
	}
	for i, certificate := range contents.Certificates {
		name := ck.Template{ck.Label.Text(label), ck.ID.Bytes(id)}
		if i != own {
			name = ck.Template{ck.Label.Text(fmt.Sprintf("%s chain %d", label, i))}
		}
		objects = append(objects, newObject{s.create, slices.Concat(certificate.Template(), name, ck.Template{ck.Token.Bool(true)})})
	}
	return objects, nil
}

// signingCertificates gives those of a response to the key that opens it, unless it has them already.
func (im *importer) signingCertificates(s *session, certificates []*keyfile.Certificate) ([]newObject, error) {
	if certificates == nil {
		return nil, nil
	}
	existing, err := s.wholeKey(im.unwrapWith)
	if err != nil || slices.ContainsFunc(existing, func(o object) bool {
		return slices.ContainsFunc(certificates, func(c *keyfile.Certificate) bool { return bytes.Equal(c.Raw, o.Bytes(ck.Value)) })
	}) {
		return nil, err
	}
	return im.certificateObjects(s, existing[0].label(), &keyfile.Contents{Certificates: certificates})
}

func (o object) certifiedBy(certificate *keyfile.Certificate) bool {
	own, _, ownErr := keyfile.MarshalPublic(o.Template)
	key, err := certificate.Key()
	if ownErr != nil || err != nil {
		return false
	}
	certified, _, err := keyfile.MarshalPublic(key.Public)
	return err == nil && bytes.Equal(own, certified)
}

// createAll creates every object or none.
func (s *session) createAll(objects []newObject) (handles []ck.Handle, err error) {
	for _, o := range objects {
		handle, err := o.create(o.Template)
		if err != nil {
			for _, made := range handles {
				err = errors.Join(err, s.Destroy(writable, made))
			}
			return nil, err
		}
		handles = append(handles, handle)
	}
	return handles, nil
}
