package token

import (
	"bytes"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

// Each folder in testdata holds a token and its backup as one format version wrote them. They never
// change: a new version gets a new folder.
var newSample = flag.String("new-sample", "", "a folder to make, with a token in the present format")

// contents is what a sample held when it was made.
type contents struct {
	Objects map[ck.Handle][]byte // each one's attributes, flattened
	// Ciphertext is digest under the key "sm4", and Wrapped is the key "leaves" under "wraps".
	Ciphertext, Wrapped []byte
	// Events are the entries, and Counted the uses that none shows.
	Events, Counted []keystore.Event
}

var (
	identity    = []byte("alice")
	samplePairs = []struct {
		label          string
		generate, sign ck.Mechanism
		shape          ck.Template
	}{
		{"sm2", ck.SM2KeyPairGen, ck.SM2, nil},
		{"p256", ck.ECKeyPairGen, ck.ECDSA, ck.Template{ck.ECParams.Text("\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07")}},
		{"ed25519", ck.ECEdwardsKeyPairGen, ck.EdDSA, ck.Template{ck.ECParams.Text("\x06\x03\x2b\x65\x70")}},
		{"rsa", ck.RSAPKCSKeyPairGen, ck.RSAPKCS, ck.Template{ck.Ulong(ck.ModulusBits, 2048)}},
		{"sm9", ck.SM9SignMasterKeyPairGen, 0, nil},
	}
)

func named(label string, attrs ...ck.Attr) ck.Template {
	return append(ck.Template{onToken, ck.Label.Text(label), ck.ID.Text("ID of " + label)}, attrs...)
}

func (c client) key(class ck.Class, label string) ck.Handle {
	c.t.Helper()
	found := c.find(ck.Label.Text(label), ck.Ulong(ck.ClassAttr, class))
	if len(found) != 1 {
		c.t.Fatalf("the label %s finds %v", label, found)
	}
	return found[0]
}

func (c client) trail() (events []keystore.Event) {
	c.t.Helper()
	c.ok(c.Audit(func(event keystore.Event) error {
		events = append(events, event)
		return nil
	}))
	return events
}

func (c client) entriesAndCounts() (entries, counts []keystore.Event) {
	for _, event := range c.trail() {
		if event.Number > 0 {
			entries = append(entries, event)
		} else {
			counts = append(counts, event)
		}
	}
	return entries, counts
}

// fillSample leaves every kind of entry in the keystore.
func (c client) fillSample() (sample contents) {
	for _, p := range samplePairs {
		c.generate(p.generate, named(p.label, p.shape...), named(p.label, ck.Derive.Bool(p.label == "sm2" || p.label == "sm9")))
	}
	c.ok(c.sign(c.key(ck.ClassPrivateKey, "sm2")))
	c.ok(errors.Join(c.Logout(), c.Login(ck.UserSO, soPIN)))
	archive, err := c.WriteArchive(io.Discard, time.Now())
	c.ok(errors.Join(err, c.Trim(archive), c.Logout()))
	c.user().made(c.Derive(rw, ck.Call{Mechanism: ck.SM9Extract, Param: identity}, c.key(ck.ClassPrivateKey, "sm9"), named("sm9 user")))
	c.ok(failure(c.WriteArchive(io.Discard, time.Time{}))) // it only packs
	c.made(c.Create(rw, certificate(named("certificate", ck.Subject.Text("subject"))...)))
	c.ok(c.Destroy(rw, c.aes(onToken)))
	c.ok(c.SetAttributes(rw, c.made(c.Create(rw, data(onToken))), ck.Template{ck.Label.Text("data"), keyValue}))
	sm4 := c.made(c.GenerateKey(rw, ck.Call{Mechanism: ck.SM4KeyGen}, named("sm4", ck.Private.Bool(false))))
	sample.Ciphertext = c.got(c.run(mechanisms.Encrypt, ck.SM4ECB, sm4, digest))
	sample.Wrapped = c.got(c.Wrap(keyWrap, c.aes(named("wraps", wraps, unwraps)...), c.aes(named("leaves", extractable)...)))
	c.ok(c.sign(c.key(ck.ClassPrivateKey, "sm2")))
	c.want(ck.PINIncorrect, c.sibling().Login(ck.UserSO, userPIN))

	sample.Objects = map[ck.Handle][]byte{}
	sample.Events, sample.Counted = c.entriesAndCounts()
	for _, handle := range c.find() {
		values, err := c.Attributes(handle, nil)
		c.ok(err)
		for _, value := range values {
			sample.Objects[Number(handle)] = append(sample.Objects[Number(handle)], ck.Template{value.Attr}.Flatten()...)
		}
	}
	return sample
}

func writeSample(t *testing.T, folder string) {
	c := newToken(t)
	listing := c.got(json.MarshalIndent(c.fillSample(), "", "\t"))
	var backup bytes.Buffer
	c.ok(c.slot.local.Backup(0, &backup, soPIN))
	c.ok(c.Logout())
	store := c.got(os.ReadFile(c.folder.Path(0)))
	c.ok(os.Mkdir(folder, 0o755))
	for name, content := range map[string][]byte{"contents.json": append(listing, '\n'), "backup": backup.Bytes(), "0.db": store} {
		c.ok(os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
}

func TestEveryFormatOpensWhole(t *testing.T) {
	if *newSample != "" {
		writeSample(t, *newSample)
	}
	samples, _ := filepath.Glob("testdata/format*")
	if len(samples) != keystore.Format {
		t.Fatalf("there are %d formats, and the samples %v", keystore.Format, samples)
	}
	for _, sample := range samples {
		stored, restored := connect(t, keystore.Folder(t.TempDir())), connect(t, keystore.Folder(t.TempDir()))
		read := func(name string) []byte { return stored.got(os.ReadFile(filepath.Join(sample, name))) }
		var want contents
		stored.ok(json.Unmarshal(read("contents.json"), &want))
		stored.ok(os.WriteFile(stored.folder.Path(0), read("0.db"), 0o600))
		restored.ok(failure(restored.slot.local.Restore(bytes.NewReader(read("backup")), soPIN, "")))
		for _, c := range []client{stored, restored} {
			c.checkSample(want)
			c.useSample(want)
			c.ok(c.slot.local.Check(0))
		}
	}
}

func (c client) checkSample(want contents) {
	if c.flags()&ck.FlagSOPINCountLow == 0 {
		c.t.Error("the wrong try at the SO's PIN is forgotten")
	}
	c.ok(c.Login(ck.UserSO, soPIN))
	if events, counted := c.entriesAndCounts(); len(events) < len(want.Events) || !reflect.DeepEqual(events[:len(want.Events)], want.Events) ||
		!reflect.DeepEqual(counted, want.Counted) {
		c.t.Errorf("the audit trail is %+v, with %+v", events, counted)
	}
	c.ok(c.Logout())
	if all := c.user().find(); len(all) != len(want.Objects) {
		c.t.Errorf("the objects are %v", all)
	}
	for handle, flat := range want.Objects {
		attrs, err := ck.ParseTemplate(flat)
		c.ok(err)
		if class, _ := attrs.Kind(); class == ck.ClassCertificate { // the samples' had no check value yet
			sum := sha1.Sum(attrs.Bytes(ck.Value))
			attrs.Set(ck.CheckValue.Bytes(sum[:3]))
		}
		for _, attr := range attrs {
			if searchable := len(attr.Value) > 0; !bytes.Equal(c.get(handle, attr.Type).Value, attr.Value) ||
				searchable && slices.Contains(indexed, attr.Type) && !slices.Contains(c.find(attr), c.made(c.Resolve(handle))) {
				c.t.Errorf("%v of object %d has changed, or does not find it", attr.Type, handle)
			}
		}
	}
}

func (c client) useSample(want contents) {
	for _, p := range samplePairs {
		public, private, verify := c.key(ck.ClassPublicKey, p.label), c.key(ck.ClassPrivateKey, p.label), ck.Call{Mechanism: p.sign}
		if p.sign == 0 {
			verify = ck.Call{Mechanism: ck.SM9Sign, Param: identity}
			c.ok(c.signAndVerifyBy(verify, public, c.key(ck.ClassPrivateKey, "sm9 user")))
			private = c.made(c.Derive(rw, ck.Call{Mechanism: ck.SM9Extract, Param: identity}, private, nil))
		}
		c.ok(c.signAndVerifyBy(verify, public, private))
	}
	plain := c.got(c.run(mechanisms.Decrypt, ck.SM4ECB, c.key(ck.ClassSecretKey, "sm4"), want.Ciphertext))
	wrapper := c.key(ck.ClassSecretKey, "wraps")
	c.want(ck.TemplateInconsistent, failure(c.Unwrap(rw, keyWrap, wrapper, want.Wrapped, secretKey(ck.KeyAES, exposed...))))
	wrapped := c.got(c.Wrap(keyWrap, wrapper, c.key(ck.ClassSecretKey, "leaves")))
	if !bytes.Equal(plain, digest) || !bytes.Equal(wrapped, want.Wrapped) {
		c.t.Error("a secret key has changed")
	}
}

// fullBackend is a Folder whose disk has no room while full is set.
type fullBackend struct {
	keystore.Folder
	full *bool
}

type fullStore struct {
	keystore.Store
	full *bool
}

func (b fullBackend) Open(slot uint64) (keystore.Store, error) {
	store, err := b.Folder.Open(slot)
	return fullStore{store, b.full}, err
}

func (s fullStore) Update(write func(keystore.Tx) error) error {
	if *s.full {
		return keystore.ErrFull
	}
	return s.Store.Update(write)
}

func TestAnOlderFormatSignsOnAFullDiskAndIsUpgradedLater(t *testing.T) {
	folder, full := keystore.Folder(t.TempDir()), true
	sample, err := os.ReadFile("testdata/format1/0.db")
	local := NewLocal(fullBackend{folder, &full}, cheap)
	t.Cleanup(func() { local.Close() })
	c := client{t: t, folder: folder}
	c.ok(errors.Join(err, os.WriteFile(folder.Path(0), sample, 0o600)))
	c.View, err = local.OpenView(0, "")
	c.ok(err)
	public := c.key(ck.ClassPublicKey, "sm2")
	private, deposited := c.user().key(ck.ClassPrivateKey, "sm2"), c.key(ck.ClassSecretKey, "sm4")
	for _, format := range []int{1, keystore.Format} {
		c.ok(errors.Join(c.signAndVerify(public, private), failure(c.run(mechanisms.Encrypt, ck.SM4ECB, deposited, digest))))
		if got := c.slot.state.Load().format; got != format {
			t.Errorf("the format is %d, want %d", got, format)
		}
		full = false
		c.aes(onToken)
	}
}
