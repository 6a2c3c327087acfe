package keystore

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/crypto/argon2"

	"github.com/warphsm/warphsm/internal/erase"
)

// A Role is the holder of one of a token's PINs.
type Role int

// The roles.
const (
	Officer Role = iota
	User
	roles
)

func (r Role) String() string { return [roles]string{"SO", "user"}[r] }

// MaxFailures is the number of wrong guesses in a row that lock a PIN.
const MaxFailures = 10

// The ways in which a PIN is refused.
var (
	ErrWrongPIN  = errors.New("the PIN is wrong")
	ErrLockedPIN = errors.New("the PIN is locked after too many wrong tries")
	ErrNoPIN     = errors.New("the PIN has not been set")
)

// A Cost is the parameters of Argon2id. The zero value stands for 3 passes over 32 MiB.
type Cost struct {
	Passes    uint32 `json:"passes"`
	MemoryKiB uint32 `json:"memory_kib"`
}

func (c Cost) orDefault() Cost {
	if c == (Cost{}) {
		return Cost{Passes: 3, MemoryKiB: 32 << 10}
	}
	return c
}

// stretching admits few hashes at once, since each takes its whole memory cost.
var stretching = make(chan struct{}, 2)

// stretch turns a PIN or a password into a key, which the caller wipes.
func (c Cost) stretch(secret, salt []byte) (key []byte, err error) {
	if c.Passes < 1 || c.Passes > 16 || c.MemoryKiB > 256<<10 {
		return nil, fmt.Errorf("%w: Argon2id with %d passes over %d KiB is out of range", ErrDamaged, c.Passes, c.MemoryKiB)
	}
	stretching <- struct{}{}
	defer func() { <-stretching }()
	if c.MemoryKiB >= 1<<10 {
		// The key follows from Argon2's memory, and an idle host should not stay that much larger.
		defer debug.FreeOSMemory()
	}
	erase.After(func() { key = argon2.IDKey(secret, salt, c.Passes, c.MemoryKiB, 1, partSize) })
	return key, nil
}

// A PIN is the token key, sealed under the hash of one PIN.
type PIN struct {
	Cost
	Salt     []byte `json:"salt"`
	Sealed   []byte `json:"sealed"`
	Failures int    `json:"failures"`
}

func pinBinding(serial string, role Role) []byte { return fmt.Appendf(nil, "pin %s %v", serial, role) }

func wrapKey(key *Key, role Role, pin []byte, cost Cost) (*PIN, error) {
	p := &PIN{Cost: cost.orDefault(), Salt: make([]byte, 16)}
	rand.Read(p.Salt)
	wrapping, err := p.stretch(pin, p.Salt)
	if err != nil {
		return nil, err
	}
	defer clear(wrapping)
	p.Sealed, err = seal(wrapping, key.bytes(), pinBinding(key.serial, role))
	return p, err
}

// unwrapKey returns a nil key for a wrong PIN.
func (p *PIN) unwrapKey(serial string, role Role, pin []byte) (*Key, error) {
	key, err := blankKey(serial)
	if err != nil {
		return nil, err
	}
	wrapping, err := p.stretch(pin, p.Salt)
	if err == nil {
		defer clear(wrapping)
		if plain, _ := unseal(key.bytes()[:0], wrapping, p.Sealed, pinBinding(serial, role)); len(plain) == keySize {
			return key, nil
		}
	}
	key.Release()
	return nil, err
}

// pin returns the header and a role's PIN in it, if that PIN may be tried.
func (t *Txn) pin(role Role, uncounted int) (Header, *PIN, error) {
	header, err := t.Header()
	switch p := header.PINs[role]; {
	case err != nil:
		return header, nil, err
	case p == nil:
		return header, nil, ErrNoPIN
	case p.Failures+uncounted >= MaxFailures:
		return header, nil, ErrLockedPIN
	default:
		return header, p, nil
	}
}

// Unlock checks a PIN and returns the token key, which the caller must Release. A wrong PIN is
// counted and logged before Unlock returns. A right one is logged as the event, if that has an action.
func (v *Vault) Unlock(role Role, pin []byte, event Event) (*Key, error) {
	v.guessing.Lock()
	defer v.guessing.Unlock()
	var stored *PIN
	var serial string
	err := v.Read(nil, func(t *Txn) (err error) {
		serial = t.Serial
		_, stored, err = t.pin(role, v.uncounted[role])
		return err
	})
	if err != nil {
		return nil, err
	}
	key, err := erase.Result(func() (*Key, error) { return v.try(stored, serial, role, pin) })
	if err != nil {
		return nil, err
	}
	if key == nil {
		return nil, v.countFailure(role, event.Client)
	}
	if err := v.countSuccess(key, role, stored, event); err != nil {
		key.Release()
		return nil, err
	}
	return key, nil
}

// try returns the shared token key if the PIN is right. While the key is in memory anyway, a keyed
// hash of the last right PIN spares a server's many clients the cost of Argon2id.
func (v *Vault) try(stored *PIN, serial string, role Role, pin []byte) (*Key, error) {
	shared := v.Key()
	defer shared.Release()
	current := shared != nil && shared.serial == serial
	if current {
		if hash := shared.pinHash(stored, pin); subtle.ConstantTimeCompare(hash[:], shared.checked[role]) == 1 {
			shared.Retain()
			return shared, nil
		}
	}
	key, err := stored.unwrapKey(serial, role, pin)
	if key == nil {
		return nil, err
	}
	if current {
		key.Release()
		key = shared
		key.Retain()
	}
	hash := key.pinHash(stored, pin)
	copy(key.checked[role], hash[:])
	v.current.Store(key)
	return key, nil
}

func (k *Key) pinHash(stored *PIN, pin []byte) [32]byte {
	return keyedHash(k.part(indexPart), []byte("pin"), stored.Salt, pin)
}

func (v *Vault) countFailure(role Role, client string) error {
	left := 0
	err := v.Write(nil, func(t *Txn) error {
		header, stored, err := t.pin(role, 0)
		if err != nil {
			return err
		}
		stored.Failures += 1 + v.uncounted[role]
		left = max(0, MaxFailures-stored.Failures)
		return errors.Join(t.save(headerKey, header), t.Log(Event{Action: "wrong-pin", Role: role.String(), Client: client}))
	})
	switch {
	case errors.Is(err, ErrLockedPIN):
		return err
	case err != nil:
		v.uncounted[role]++
		return fmt.Errorf("%w, and counting that failed: %w", ErrWrongPIN, err)
	}
	v.uncounted[role] = 0
	return fmt.Errorf("%w; tries left: %d", ErrWrongPIN, left)
}

// countSuccess looks at the PIN again, since other processes may have locked or changed it during
// the hash. A full disk must not stop signing, so then the login goes unlogged.
func (v *Vault) countSuccess(key *Key, role Role, tried *PIN, event Event) error {
	transact := v.Write
	if event.Action == "" && tried.Failures == 0 {
		transact = v.Read
	}
	err := transact(key, func(t *Txn) error {
		header, stored, err := t.pin(role, 0)
		switch {
		case err != nil:
			return err
		case !bytes.Equal(stored.Salt, tried.Salt):
			return fmt.Errorf("%w: it was changed a moment ago", ErrWrongPIN)
		case t.writer == nil:
			return nil
		case event.Action != "":
			err = t.Log(event)
		}
		if err != nil || stored.Failures == 0 {
			return err
		}
		stored.Failures = 0
		return t.save(headerKey, header)
	})
	if err != nil && !errors.Is(err, ErrFull) {
		return err
	}
	v.uncounted[role] = 0
	return nil
}

// SetPIN gives a role a new PIN with no failures, and leaves nothing in the store that the old one opens.
func (v *Vault) SetPIN(key *Key, role Role, pin []byte, event Event) error {
	wrapped, err := wrapKey(key, role, pin, v.cost)
	if err != nil {
		return err
	}
	v.guessing.Lock()
	defer v.guessing.Unlock()
	err = v.Write(key, func(t *Txn) error {
		header, err := t.Header()
		if err != nil {
			return err
		}
		header.PINs[role] = wrapped
		return errors.Join(t.save(headerKey, header), t.Log(event))
	})
	if err != nil {
		return err
	}
	v.uncounted[role] = 0
	v.Sweep()
	return nil
}
