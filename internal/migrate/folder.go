package migrate

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/internal/migrate/softhsm"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A folder is a token of SoftHSM, read from its files.
type folder struct{ *softhsm.Token }

// OpenFolder opens a token of SoftHSM by its label, or with no label the only one. Dir is SoftHSM's
// directories.tokendir, or the token's own folder in it.
func OpenFolder(dir, label string) (Source, error) {
	tokens, unread := softhsm.Tokens(dir)
	var candidates []candidate
	for _, t := range tokens {
		candidates = append(candidates, candidate{t.Label, t.Serial})
	}
	i, err := choose(candidates, label)
	if unread != nil && (err != nil || label == "") {
		return nil, unread // It may be the one that is meant.
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return folder{tokens[i]}, nil
}

// maxDamageNamed keeps the message short where all is damaged.
const maxDamageNamed = 10

// Login reads every object once, so that damage stops the migration before it has changed anything.
func (f folder) Login(pin []byte) (int, error) {
	if err := f.Unlock(pin); errors.Is(err, softhsm.ErrWrongPIN) {
		return 0, errWrongPIN(f.Label)
	} else if err != nil {
		return 0, err
	}
	var damage []error
	halves := pairs{}
	for i := range f.Count {
		err := f.Object(i, func(object ck.Template) {
			if err := halves.inspect(i, object); err != nil {
				damage = append(damage, softhsm.Damaged(f.Place(i), err))
			}
		})
		if errors.Is(err, softhsm.ErrDamaged) {
			damage = append(damage, err)
		} else if err != nil {
			return 0, err
		}
	}
	for _, pair := range halves.broken() {
		damage = append(damage, softhsm.Damaged(f.Place(pair[0]), fmt.Errorf("it is not the private key of %s, which has its ID", f.Place(pair[1]))))
	}
	if len(damage) > 0 {
		return 0, fmt.Errorf("%w\nnothing was copied, since %d of %d objects are damaged; restore them, or migrate a copy of the token that lacks them",
			errors.Join(damage[:min(len(damage), maxDamageNamed)]...), len(damage), f.Count)
	}
	return f.Count, nil
}

func (f folder) lend(i int, use func(*object)) error {
	return f.Object(i, func(attributes ck.Template) { use(&object{Template: attributes}) })
}

// pairs has the keys with each ID and type. SoftHSM's encryption would let a key change unnoticed, so
// each is held against what else SoftHSM stored of it.
type pairs map[string]struct{ private, public []half }

// A half is an object, and the fingerprint of its public key.
type half struct {
	object int
	public fingerprint
}

// inspect returns an error only for damage. A key that WarpHSM cannot hold is named later.
func (p pairs) inspect(i int, object ck.Template) error {
	class, keyType := object.Kind()
	if class == ck.ClassCertificate && checkValuesDiffer(object, hashedCheckValue(object)) {
		return errCheckValue
	} else if !isKey(object) || checkKind(object) != nil {
		return nil
	}
	key, err := completed(object, class)
	defer catalog.All.Wipe(key)
	switch {
	case err != nil && class == ck.ClassPrivateKey && keyType == ck.KeyRSA:
		if _, publicErr := completed(object, ck.ClassPublicKey); publicErr == nil {
			return err
		}
	case err != nil:
	case class == ck.ClassSecretKey:
		if key.Bytes(ck.CheckValue) == nil {
			key.Set(hashedCheckValue(key)...)
		}
		if object.Bool(ck.Local) && checkValuesDiffer(object, key) {
			return errCheckValue
		}
	case len(object.Bytes(ck.ID)) > 0:
		name := fmt.Sprintf("%x %v", object.Bytes(ck.ID), keyType)
		keys, h := p[name], half{i, sha256.Sum256(key.Bytes(ck.PublicKeyInfo))}
		if class == ck.ClassPrivateKey {
			keys.private = append(keys.private, h)
		} else {
			keys.public = append(keys.public, h)
		}
		p[name] = keys
	}
	return nil
}

var errCheckValue = errors.New("its value does not fit its check value")

func hashedCheckValue(object ck.Template) (check ck.Template) {
	erase.After(func() {
		sum := sha1.Sum(object.Bytes(ck.Value))
		check.Set(ck.CheckValue.Bytes(bytes.Clone(sum[:mechanisms.CheckValueSize])))
	})
	return check
}

// completed returns a copy of a key as the token would store it, if it were of that class.
func completed(object ck.Template, class ck.Class) (ck.Template, error) {
	object = slices.Clone(object)
	object.Set(ck.Ulong(ck.ClassAttr, class))
	key := bareKey(object)
	for i := range key {
		key[i].Value = bytes.Clone(key[i].Value)
	}
	err := erase.Error(func() error { return catalog.All.CompleteKey(&key) })
	return key, err
}

// broken returns the private and the public key of each pair whose halves do not belong together.
// Where more than two keys share an ID, it does not tell which are pairs.
func (p pairs) broken() (objects [][2]int) {
	for _, keys := range p {
		if len(keys.private) == 1 && len(keys.public) == 1 && keys.private[0].public != keys.public[0].public {
			objects = append(objects, [2]int{keys.private[0].object, keys.public[0].object})
		}
	}
	slices.SortFunc(objects, func(a, b [2]int) int { return a[0] - b[0] })
	return objects
}
