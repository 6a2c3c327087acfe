package migrate

import (
	"bytes"
	"cmp"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/migrate/softhsm"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/token"
)

var (
	writeWith = flag.String("write-testdata", "", "make the stored tokens again, with this `LIBRARY` of SoftHSM")
	manyCount = flag.Int("objects", 10_000, "the number of objects in BenchmarkManyObjects")
)

// SoftHSM 2.7.0 made these. Debian has 2.6.1, and builds it without SQLite.
const storedFiles, storedDatabase = "testdata/file", "testdata/db"

const pin = "1234"

var session = token.Session{ID: 1, ReadWrite: true}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func stored(class ck.Class, label string, more ...ck.Attr) ck.Template {
	return append(ck.Template{ck.Ulong(ck.ClassAttr, class), ck.Token.Bool(true), ck.Label.Text(label)}, more...)
}

var (
	aes      = ck.Ulong(ck.KeyTypeAttr, ck.KeyAES)
	p256     = ck.ECParams.Bytes(eckey.P256.Params)
	dates    = ck.Template{ck.StartDate.Text("20200101"), ck.EndDate.Text("20400101")}
	nested   = ck.Template{ck.Label.Text("inner"), aes, ck.Sensitive.Bool(true)}.Flatten()
	twoWraps = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(ck.AESKeyWrap)), uint64(ck.AESKeyWrapPad))
)

// known are objects with every kind of attribute. Each must arrive with all that is listed.
func known() []ck.Template {
	return []ck.Template{
		stored(ck.ClassData, "open", ck.Private.Bool(false), ck.Application.Text("app"), ck.ObjectID.Text("oid"), ck.Value.Text("plain")),
		stored(ck.ClassData, "中文\n", ck.Private.Bool(true), ck.Value.Text("sixteen bytes..."), ck.Modifiable.Bool(false)),
		stored(ck.ClassCertificate, "certificate", append(dates, ck.Ulong(ck.CertificateTypeAttr, ck.CertificateX509), ck.Subject.Text(""),
			ck.Issuer.Text("issuer"), ck.SerialNumber.Text("7"), ck.Value.Text("body"), ck.Ulong(ck.CertificateCategory, 2))...),
		stored(ck.ClassSecretKey, "wrapper", append(dates, aes, ck.Private.Bool(true), ck.Value.Text("a key of 16 byte"), ck.Wrap.Bool(true),
			ck.Unwrap.Bool(true), ck.Encrypt.Bool(false), ck.Decrypt.Bool(false), ck.Sign.Bool(false), ck.Verify.Bool(false),
			ck.WrapTemplate.Bytes(nested), ck.UnwrapTemplate.Bytes(nested), ck.AllowedMechanisms.Bytes(twoWraps),
			ck.Sensitive.Bool(false), ck.Extractable.Bool(true), ck.WrapWithTrusted.Bool(true), ck.Copyable.Bool(false))...),
		stored(ck.ClassSecretKey, "mac", ck.Ulong(ck.KeyTypeAttr, ck.KeySHA256HMAC), ck.Private.Bool(false), ck.Value.Text("short"),
			ck.Sensitive.Bool(false), ck.Extractable.Bool(true), ck.Destroyable.Bool(false)),
		stored(ck.ClassPrivateKey, "guarded", ck.Ulong(ck.KeyTypeAttr, ck.KeyEC), p256, ck.Value.Bytes(bytes.Repeat([]byte{7}, 32)),
			ck.Subject.Text("subject"), ck.AlwaysAuthenticate.Bool(true), ck.Sensitive.Bool(false), ck.Extractable.Bool(true)),
	}
}

// generated is how many more objects fill makes.
const generated = 6

// newSource returns a session on a new token of SoftHSM, and its folder. Close the library.
func newSource(t testing.TB, path, backend string) (*client.Session, string) {
	dir, settings := t.TempDir(), filepath.Join(t.TempDir(), "softhsm2.conf")
	check(os.WriteFile(settings, fmt.Appendf(nil, "directories.tokendir = %s\nobjectstore.backend = %s\n", dir, backend), 0o600))
	t.Setenv("SOFTHSM2_CONF", settings)
	library := must(client.LoadStandard(cmp.Or(path, "/usr/lib/softhsm/libsofthsm2.so")))
	check(library.Call("C_Initialize", nil))
	must(library.InitToken("old", "123456", pin))
	return must(library.Login("old", pin)), filepath.Join(dir, must(os.ReadDir(dir))[0].Name())
}

// fill returns the folder of a new token with the known objects.
func fill(t testing.TB, path, backend string) string {
	s, dir := newSource(t, path, backend)
	defer s.Library.Close()
	var pins runtime.Pinner
	defer pins.Unpin()
	inC := func(out []byte, words ...uint64) []byte { return must(binary.Append(out, binary.LittleEndian, words)) }
	address := func(value []byte) uint64 {
		pins.Pin(&value[0])
		return uint64(reflect.ValueOf(value).Pointer())
	}
	for _, object := range known() {
		for i, a := range object {
			if a.Type.IsTemplate() {
				object[i].Value = nil
				for _, inner := range must(ck.ParseTemplate(a.Value)) {
					object[i].Value = inC(object[i].Value, uint64(inner.Type), address(inner.Value), uint64(len(inner.Value)))
				}
			}
		}
		must(s.Create(object...))
	}
	check(s.Destroy(must(s.Create(stored(ck.ClassData, "destroyed")...))))
	pair := func(m ck.Mechanism, label string, more ...ck.Attr) (public, private ck.Handle) {
		public, private, err := s.GenerateKeyPair(m, stored(ck.ClassPublicKey, label, append(more, ck.ID.Text(label))...),
			stored(ck.ClassPrivateKey, label, ck.ID.Text(label), ck.Derive.Bool(true)))
		check(err)
		return public, private
	}
	pair(ck.RSAPKCSKeyPairGen, "rsa", ck.Ulong(ck.ModulusBits, 1024))
	public, private := pair(ck.ECKeyPairGen, "ec", p256)
	must(s.GenerateKey(ck.AESKeyGen, stored(ck.ClassSecretKey, "aes", ck.Ulong(ck.ValueLen, 32))...))
	point := must(s.Attribute(public, ck.ECPoint))
	must(s.Derive(ck.Call{Mechanism: ck.ECDH1Derive, Param: inC(nil, ck.KDFNull, 0, 0, uint64(len(point)), address(point))}, private,
		stored(ck.ClassSecretKey, "derived", aes, ck.Ulong(ck.ValueLen, 16))...))
	return dir
}

func newTarget(t testing.TB) token.Token {
	local := token.NewLocal(keystore.Folder(t.TempDir()), token.Options{Cost: keystore.Cost{Passes: 1, MemoryKiB: 8}})
	t.Cleanup(func() { local.Close() })
	view := must(local.Open(0))
	secret := []byte(pin)
	check(errors.Join(view.Init(secret, "new"), view.Login(ck.UserSO, secret), view.InitPIN(secret), view.Logout(), view.Login(ck.UserNormal, secret)))
	return view
}

func run(dir string, target token.Token) (outcomes []Outcome, err error) {
	source, err := OpenFolder(dir, "")
	if err != nil {
		return nil, err
	}
	defer source.Close()
	count, err := source.Login([]byte(pin))
	if err != nil {
		return nil, err
	}
	m := must(New(source, target, session))
	for i := range count {
		outcomes = append(outcomes, must(m.Copy(i)))
	}
	return outcomes, nil
}

func contents(dir string) (all string) {
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		all += fmt.Sprint(path, must(entry.Info()).ModTime(), string(data))
		return err
	}))
	return all
}

func TestEveryAttributeArrives(t *testing.T) {
	for _, dir := range []string{storedFiles, storedDatabase} {
		if *writeWith != "" {
			check(os.RemoveAll(dir))
			check(os.CopyFS(dir, os.DirFS(fill(t, *writeWith, filepath.Base(dir)))))
		}
	}
	odd := filepath.Join(t.TempDir(), "a b?c#d%41")
	check(os.CopyFS(odd, os.DirFS(storedDatabase)))
	for _, dir := range []string{fill(t, "", "file"), storedFiles, storedDatabase, odd} {
		target, before := newTarget(t), contents(dir)
		for _, again := range []bool{false, true} {
			for _, o := range must(run(dir, target)) {
				label := string(o.Attributes.Bytes(ck.Label))
				if o.Err != nil || o.Present != again || (len(o.Notes) > 0) != (label == "derived") {
					t.Errorf("%s: %q: present %v, %v, %q", dir, label, o.Present, o.Err, o.Notes)
				}
			}
			if got := len(must(target.Find(nil))); got != len(known())+generated {
				t.Errorf("%s: the target has %d objects", dir, got)
			}
		}
		for _, object := range known() {
			handle := must(target.Find(ck.Template{ck.Label.Bytes(object.Bytes(ck.Label))}))[0]
			for _, want := range object {
				if got := must(target.Attributes(handle, []ck.Attribute{want.Type}))[0]; !bytes.Equal(got.Value, want.Value) {
					t.Errorf("%s: %v of %q is %x, not %x", dir, want.Type, object.Bytes(ck.Label), got.Value, want.Value)
				}
			}
		}
		if contents(dir) != before {
			t.Errorf("%s has changed", dir)
		}
	}
}

func TestEachTypeOfKeyIsTriedOrNamed(t *testing.T) {
	s, dir := newSource(t, os.Getenv("SOFTHSM_LIBRARY"), "file")
	defer s.Library.Close()
	pair := func(label string, m ck.Mechanism, parameter ck.Attr) {
		id := ck.ID.Bytes(parameter.Value)
		_, _, err := s.GenerateKeyPair(m, stored(ck.ClassPublicKey, label, id, parameter), stored(ck.ClassPrivateKey, label, id))
		check(err)
	}
	for _, curve := range eckey.Curves {
		if curve != eckey.SM2 {
			pair(curve.Name, ck.ECKeyPairGen, ck.ECParams.Bytes(curve.Params))
		}
	}
	spelledOut := must(exec.Command("openssl", "ecparam", "-name", "prime256v1", "-param_enc", "explicit", "-outform", "DER").Output())
	pair("spelled out", ck.ECKeyPairGen, ck.ECParams.Bytes(spelledOut))
	for i, name := range []string{"curve25519", "curve448", "edwards25519", "edwards448"} {
		pair(name, ck.ECEdwardsKeyPairGen, ck.ECParams.Bytes(der.Of(name)))
		pair(name, ck.ECEdwardsKeyPairGen, ck.ECParams.Bytes(der.Of(asn1.ObjectIdentifier{1, 3, 101, 110 + i})))
	}
	must(s.GenerateKey(ck.GenericSecretKeyGen, stored(ck.ClassSecretKey, "hmac", ck.Ulong(ck.ValueLen, 64))...))
	const des3KeyGen = 0x131
	must(s.GenerateKey(des3KeyGen, stored(ck.ClassSecretKey, "left: has no keys of the type")...))
	pair("left: an RSA modulus", ck.RSAPKCSKeyPairGen, ck.Ulong(ck.ModulusBits, 512))
	outcomes := must(run(dir, newTarget(t)))
	if len(outcomes) != len(must(s.Find())) {
		t.Errorf("%d outcomes", len(outcomes))
	}
	for _, o := range outcomes {
		label := string(o.Attributes.Bytes(ck.Label))
		if cause, left := strings.CutPrefix(label, "left: "); left != (o.Err != nil) || len(o.Notes) > 0 || left && !strings.Contains(o.Err.Error(), cause) {
			t.Errorf("%s: %v, %q", label, o.Err, o.Notes)
		}
	}
}

func TestAnotherKeyWithTheSameNameIsCopied(t *testing.T) {
	target := newTarget(t)
	must(run(storedDatabase, target))
	for _, o := range must(run(fill(t, "", "file"), target)) {
		label := string(o.Attributes.Bytes(ck.Label))
		if differs := slices.Contains([]string{"rsa", "ec", "aes", "derived"}, label); o.Err != nil || o.Present == differs {
			t.Errorf("%q: present %v, %v", label, o.Present, o.Err)
		}
	}
}

// fileOf returns the file of the object with a class and a label.
func fileOf(dir string, class ck.Class, label string) (path string) {
	source := must(softhsm.Tokens(dir))[0]
	check(source.Unlock([]byte(pin)))
	for i := range source.Count {
		check(source.Object(i, func(object ck.Template) {
			if got, _ := object.Kind(); got == class && string(object.Bytes(ck.Label)) == label {
				path = source.Place(i)
			}
		}))
	}
	return path
}

// flip changes a byte of a byte string. In the first 16 of an encrypted one, that leaves the padding alone.
func flip(attribute ck.Attribute, offset int) func([]byte) []byte {
	return func(file []byte) []byte {
		header := must(binary.Append(nil, binary.BigEndian, []uint64{uint64(attribute), 3}))
		file[bytes.Index(file, header)+len(header)+8+offset] ^= 1
		return file
	}
}

func TestDamageChangesNothing(t *testing.T) {
	dir, target := fill(t, "", "file"), newTarget(t)
	database := filepath.Join(t.TempDir(), "sqlite3.db")
	check(os.CopyFS(filepath.Dir(database), os.DirFS(storedDatabase)))
	cut := func(n int) func([]byte) []byte { return func(file []byte) []byte { return file[:len(file)-n] } }
	empty := func([]byte) []byte { return nil }
	ec, header := fileOf(dir, ck.ClassPrivateKey, "ec"), filepath.Join(dir, "token.object")
	for _, c := range []struct {
		path   string
		change func([]byte) []byte
		want   string
	}{
		{ec, empty, "it is empty"},
		{ec, cut(1), "it is cut off"},
		{ec, cut(2 * 24), "it lacks CKA_UNWRAP_TEMPLATE"},
		{ec, flip(ck.Value, 5), "it is not the private key of"},
		{ec, flip(ck.Label, 15), "its CKA_LABEL cannot be decrypted"},
		{fileOf(dir, ck.ClassPrivateKey, "rsa"), flip(ck.Prime1, 5), "do not make an RSA key"},
		{fileOf(dir, ck.ClassSecretKey, "aes"), flip(ck.Value, 5), "does not fit its check value"},
		{fileOf(dir, ck.ClassCertificate, "certificate"), flip(ck.Value, 1), "does not fit its check value"},
		{header, cut(9), "it is cut off"},
		{header, flip(0x8000534d, 8+5), "cannot be decrypted"},
		{database, empty, "no such table"},
		{database, cut(8192), "malformed"},
	} {
		whole := must(os.ReadFile(c.path))
		check(os.WriteFile(c.path, c.change(bytes.Clone(whole)), 0o600))
		before := contents(filepath.Dir(c.path))
		if _, err := run(filepath.Dir(c.path), target); !errors.Is(err, softhsm.ErrDamaged) || !strings.Contains(err.Error(), c.want) ||
			c.path != header && !strings.Contains(err.Error(), c.path) {
			t.Errorf("want %q, got: %v", c.want, err)
		}
		if len(must(target.Find(nil))) > 0 || contents(filepath.Dir(c.path)) != before {
			t.Fatalf("with %q, a token has changed", c.want)
		}
		check(os.WriteFile(c.path, whole, 0o600))
	}
	check(os.Remove(header))
	if _, err := run(filepath.Dir(dir), target); err == nil || !strings.Contains(err.Error(), "lacks token.object") {
		t.Error(err)
	}
}

// FuzzObjectFile puts a file on a real token. Whatever is in it, the migration ends with an answer.
func FuzzObjectFile(f *testing.F) {
	source := must(OpenFolder(storedFiles, "")).(folder)
	for i := range must(source.Login([]byte(pin))) {
		f.Add(must(os.ReadFile(source.Place(i))))
	}
	dir, target := f.TempDir(), newTarget(f)
	check(os.WriteFile(filepath.Join(dir, "token.object"), must(os.ReadFile(storedFiles+"/token.object")), 0o600))
	f.Fuzz(func(t *testing.T, file []byte) {
		check(os.WriteFile(filepath.Join(dir, "a.object"), file, 0o600))
		before := len(must(target.Find(nil)))
		outcomes, err := run(dir, target)
		after := must(target.Find(nil))
		copied := err == nil && outcomes[0].Err == nil && !outcomes[0].Present
		if err != nil && !errors.Is(err, softhsm.ErrDamaged) || len(after) != before && !copied || len(after) != before+1 && copied {
			t.Fatalf("%d objects became %d after %v, %v", before, len(after), outcomes, err)
		}
		for _, handle := range after {
			_ = target.Destroy(session, handle) // Some refuse.
		}
	})
}

// BenchmarkManyObjects migrates copies of one key, which no index tells apart, and then does so again.
func BenchmarkManyObjects(b *testing.B) {
	dir := fill(b, "", "file")
	key := must(os.ReadFile(fileOf(dir, ck.ClassPrivateKey, "ec")))
	for i := range *manyCount {
		check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".object")), key, 0o600))
	}
	for b.Loop() {
		target := newTarget(b)
		must(run(dir, target))
		must(run(dir, target))
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N**manyCount), "µs/object")
}
