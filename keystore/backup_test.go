package keystore

import (
	"bytes"
	"errors"
	"testing"
)

var password = []byte("correct horse")

func (f *fixture) backup() []byte {
	var out bytes.Buffer
	check(f.t, f.Backup(&out, password))
	return out.Bytes()
}

func readBackup(backup, password []byte) error {
	_, err := ReadBackup(bytes.NewReader(backup), password)
	return err
}

func TestBackupRestoresEveryRecord(t *testing.T) {
	const records = 2000 // several frames
	f := newFixture(t, records)
	backup := f.backup()
	if bytes.Contains(backup, []byte(headerKey)) {
		t.Fatal("the backup is not encrypted")
	}
	snapshot, err := ReadBackup(bytes.NewReader(backup), password)
	check(t, err)
	wantError(t, snapshot.Restore(f.folder, 0, "copy", Event{}), ErrExists)
	check(t, snapshot.Restore(f.folder, 1, "copy", Event{Action: "restore"}))
	restored := openFixture(t, f.folder, 1)
	events, err := restored.trail()
	check(t, errors.Join(err, restored.readAll(records), restored.Inspect()))
	if events[len(events)-1].Action != "restore" {
		t.Fatalf("the trail is %+v", events)
	}
}

func TestBadBackupsNameTheCause(t *testing.T) {
	f := newFixture(t, 1)
	backup := f.backup()
	wantError(t, readBackup(backup, []byte("wrong horse")), ErrWrongPassword)
	wantError(t, readBackup(f.file(), password), ErrNotBackup)
	wantError(t, readBackup(nil, password), ErrNotBackup)
	wantError(t, readBackup(append(bytes.Clone(backup), 0), password), ErrBackupDamaged)
	for i := 1; i < len(backup); i++ {
		wantError(t, readBackup(backup[:i], password), ErrBackupCutOff)
		flipped := bytes.Clone(backup)
		flipped[i] ^= 2
		if err := readBackup(flipped, password); err == nil || errors.Is(err, ErrWrongPassword) {
			t.Fatalf("a flip in byte %d gave %v", i, err)
		}
	}
}

func FuzzBackup(f *testing.F) {
	backup := newFixture(f, 1).backup()
	f.Add(backup)
	f.Fuzz(func(t *testing.T, input []byte) {
		if _, err := (&Snapshot{frames: [][]byte{input}}).Header(); err != nil && !errors.Is(err, ErrBackupDamaged) &&
			!errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) {
			t.Fatal(err)
		}
		if readBackup(input, password) == nil && len(input) != len(backup) {
			t.Fatal("an altered backup was accepted")
		}
	})
}
