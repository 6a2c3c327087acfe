// Package softhsm reads the tokens of SoftHSM 2 from their folders. It never writes there.
//
// A token keeps its objects in files or in SQLite. In either, the byte strings of a private object are
// encrypted under the token's key, which is stored once under each PIN.
package softhsm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warphsm/warphsm/ck"
)

// The attributes of the object that describes a token.
const (
	tokenLabel ck.Attribute = 0x80005349 + iota
	tokenSerial
	_ // flags
	_ // the key under the SO's PIN
	userKey
)

// ErrDamaged is in every error that says that a store does not hold what SoftHSM wrote.
var ErrDamaged = errors.New("damaged")

// Damaged returns such an error for a file or a row.
func Damaged(place string, cause error) error {
	return fmt.Errorf("%s is %w: %w", place, ErrDamaged, cause)
}

// A field is an attribute as it is stored. Its value is in the form of package ck, unless it is encrypted.
type field struct {
	ck.Attr
	isBytes bool
}

// A store has a token's own object, and the others, which are counted from 0.
type store interface {
	header() ([]field, error)
	// list prepares object and place, and returns the number of objects.
	list() (int, error)
	// object returns memory that is the caller's.
	object(i int) ([]field, error)
	place(i int) string
}

// A Token is one token in a folder.
type Token struct {
	Label, Serial string
	// Count is the number of objects. Unlock sets it.
	Count int

	store     store
	lockedKey []byte
	key       []byte
}

// Tokens returns the token whose folder dir is, or else the tokens in the folders below it. The error
// names those that cannot be read, and the others are returned with it.
func Tokens(dir string) (tokens []*Token, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	folders := []string{dir}
	if !slices.ContainsFunc(entries, isOfToken) {
		folders = nil
		for _, entry := range entries {
			folder := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(folder); err == nil && info.IsDir() && entry.Name() != "lost+found" {
				folders = append(folders, folder)
			}
		}
	}
	for _, folder := range folders {
		if t, failure := open(folder); t != nil {
			tokens = append(tokens, t)
		} else {
			err = errors.Join(err, failure)
		}
	}
	return tokens, err
}

func isOfToken(entry fs.DirEntry) bool {
	return entry.Name() == databaseFile || strings.HasSuffix(entry.Name(), objectSuffix)
}

// open returns neither a token nor an error for a folder that has nothing of SoftHSM's.
func open(dir string) (*Token, error) {
	entries, err := os.ReadDir(dir)
	if err != nil || !slices.ContainsFunc(entries, isOfToken) {
		return nil, err
	}
	t := &Token{store: &files{dir: dir}}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == databaseFile }) {
		t.store = &database{path: filepath.Join(dir, databaseFile)}
	}
	fields, err := t.store.header()
	if err != nil {
		return nil, err
	}
	header := templateOf(fields)
	t.Label = string(bytes.TrimRight(header.Bytes(tokenLabel), " \x00"))
	t.Serial, t.lockedKey = string(header.Bytes(tokenSerial)), header.Bytes(userKey)
	if _, err := header.Need(tokenLabel, tokenSerial); err != nil || len(t.lockedKey) != 0 && len(t.lockedKey) != lockedKeySize {
		return nil, Damaged(dir, errors.New("the token's own record is not whole"))
	}
	return t, nil
}

func templateOf(fields []field) ck.Template {
	template := make(ck.Template, len(fields))
	for i, f := range fields {
		template[i] = f.Attr
	}
	return template
}

// ErrWrongPIN is the answer of Unlock to a wrong PIN.
var ErrWrongPIN = errors.New("the PIN is wrong")

// Unlock takes the user's PIN. Close the token afterwards.
func (t *Token) Unlock(pin []byte) (err error) {
	if len(t.lockedKey) == 0 {
		return fmt.Errorf("the token %q has no user PIN", t.Label)
	}
	if t.key = unlockKey(t.lockedKey, pin); t.key == nil {
		return ErrWrongPIN
	}
	t.Count, err = t.store.list()
	return err
}

// Close wipes the token's key.
func (t *Token) Close() { clear(t.key) }

// Place names the file or the row of an object.
func (t *Token) Place(i int) string { return t.store.place(i) }

// Object lends all attributes of an object, in the clear, and wipes them afterwards.
func (t *Token) Object(i int, use func(ck.Template)) error {
	fields, err := t.store.object(i)
	if err != nil {
		return err
	}
	defer func() {
		for _, f := range fields {
			clear(f.Value)
		}
	}()
	object, err := reveal(t.key, fields)
	if err != nil {
		return Damaged(t.Place(i), err)
	}
	use(object)
	return nil
}

// reveal decrypts an object in place.
func reveal(key []byte, fields []field) (ck.Template, error) {
	object := templateOf(fields)
	if err := checkWhole(object); err != nil || !object.Bool(ck.Private) {
		return object, err
	}
	return object, withCipher(key, func(c tokenCipher) error {
		for i, f := range fields {
			// SoftHSM encrypts a date only when it makes a private copy of a public object.
			plainDate := (f.Type == ck.StartDate || f.Type == ck.EndDate) && len(f.Value) == 8
			if !f.isBytes || len(f.Value) == 0 || plainDate {
				continue
			}
			if object[i].Value = c.decrypt(f.Value); object[i].Value == nil {
				return fmt.Errorf("its %v cannot be decrypted", f.Type)
			}
		}
		return nil
	})
}

// checkWhole notices an object that was cut off between two attributes, and so might have lost a restriction.
// SoftHSM gives every object these, and writes attributes in the order of their numbers.
func checkWhole(object ck.Template) error {
	always := []ck.Attribute{ck.ClassAttr, ck.Token, ck.Private, ck.Label, ck.Modifiable}
	switch class, _ := object.Kind(); class {
	case ck.ClassPrivateKey, ck.ClassSecretKey:
		always = append(always, ck.KeyTypeAttr, ck.Sensitive, ck.Extractable, ck.WrapWithTrusted, ck.UnwrapTemplate)
	case ck.ClassPublicKey:
		always = append(always, ck.KeyTypeAttr, ck.WrapTemplate)
	}
	for _, attribute := range always {
		if _, ok := object.Get(attribute); !ok {
			return fmt.Errorf("it lacks %v", attribute)
		}
	}
	return nil
}
