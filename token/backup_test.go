package token

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

var password = []byte("correct horse")

func (c client) backup() *bytes.Reader {
	c.t.Helper()
	var out bytes.Buffer
	c.ok(c.slot.local.Backup(0, &out, password))
	return bytes.NewReader(out.Bytes())
}

func TestBackupOfABusyTokenHoldsWholePairs(t *testing.T) {
	c := newToken(t)
	writer, template, done := connect(t, c.folder).user(), ck.Template{onToken}, make(chan error)
	go func() {
		var err error
		for i := 0; i < 60 && err == nil; i++ {
			_, _, err = writer.GenerateKeyPair(rw, ck.Call{Mechanism: ck.SM2KeyPairGen}, template, template)
		}
		done <- err
	}()
	for range 4 {
		c.pair(onToken)
		before := len(c.find())
		restored := connect(t, keystore.Folder(t.TempDir()))
		c.ok(failure(restored.slot.local.Restore(c.backup(), password, "")))
		all := restored.user().find()
		if len(all) < before || len(all)%2 != 0 {
			t.Fatalf("%d objects came back of %d or more", len(all), before)
		}
		for pair := range slices.Chunk(all, 2) {
			c.ok(restored.signAndVerify(pair[0], pair[1]))
		}
		restored.trail()
	}
	c.ok(<-done)
}

func TestFailedRestoreChangesNothing(t *testing.T) {
	c := newToken(t)
	local := c.slot.local
	if _, err := local.Restore(c.backup(), userPIN, "copy"); !errors.Is(err, keystore.ErrWrongPassword) {
		t.Error(err)
	}
	if failure(local.Restore(c.backup(), password, "")) == nil || local.Backup(0, nil, userPIN) == nil {
		t.Error("a label that is taken, or a short password, was accepted")
	}
	if slot, err := local.Restore(c.backup(), password, "copy"); slot != 1 || err != nil {
		t.Error(slot, err)
	}
}

// When a token goes back to an earlier state, its next key gets a number that was another's.
func TestNoStaleKeyAfterARollback(t *testing.T) {
	for name, prepare := range map[string]func(client) func(){
		"restore": func(c client) func() {
			backup := c.backup()
			return func() {
				c.ok(c.slot.local.Remove(0, soPIN))
				c.ok(failure(c.slot.local.Restore(backup, password, "")))
			}
		},
		"copy of the file": func(c client) func() {
			content := c.got(os.ReadFile(c.folder.Path(0)))
			return func() {
				c.ok(os.WriteFile(c.folder.Path(1), content, 0o600))
				c.ok(os.Rename(c.folder.Path(1), c.folder.Path(0)))
			}
		},
	} {
		c := newToken(t)
		rollBack := prepare(connect(t, c.folder))
		_, lost := c.pair(onToken)
		c.ok(c.sign(lost))
		rollBack()
		if _, loggedIn := c.User(); loggedIn == (name == "restore") {
			t.Errorf("%s: the login has lasted: %v", name, loggedIn)
		} else if !loggedIn {
			c.user()
		}
		if public, private := c.pair(onToken); Number(private) != Number(lost) || c.signAndVerify(public, Number(private)) != nil {
			t.Errorf("%s: key %d is not the new one", name, private)
		}
		c.want(ck.KeyHandleInvalid, c.sign(lost))
	}
}
