package keystore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/internal/erase"
)

// ErrNeedsKey means that a transaction without the token key met something that needs it.
var ErrNeedsKey = errors.New("this needs a login")

// A Record is one object. The keystore gives its bytes no meaning.
type Record struct {
	ID uint64
	// Private records have their attributes sealed, and are invisible without the token key.
	Private    bool
	Attributes []byte
	// Secret is nil or sealed, whether the record is private or not. See Key.Seal.
	Secret []byte
	// Envelope is nil unless a deposit key sealed the secret.
	Envelope []byte
}

// Seal sets a record's secret, bound to the rest of the record as it is now.
func (k *Key) Seal(r *Record, secret []byte) (err error) {
	r.Envelope = k.envelope
	r.Secret, err = seal(k.part(sealPart), secret, r.secretBinding())
	return err
}

// Unseal lends a record's secret to use, and wipes it afterwards.
func (k *Key) Unseal(r *Record, use func(secret []byte) error) error {
	return erase.Error(func() error { return k.lend(r, use) })
}

func (k *Key) lend(r *Record, use func(secret []byte) error) error {
	opener, err := k.opener(r)
	if err != nil {
		return fmt.Errorf("record %d: %w", r.ID, err)
	}
	defer opener.Release()
	secret, err := unseal(nil, opener.part(sealPart), r.Secret, r.secretBinding())
	if err != nil {
		return fmt.Errorf("record %d: %w", r.ID, err)
	}
	defer clear(secret)
	return use(secret)
}

func (r *Record) secretBinding() []byte {
	return slices.Concat([]byte{'s', r.flags()}, numbered("", r.ID), r.Attributes)
}

func (r *Record) flags() byte {
	if r.Private {
		return 1
	}
	return 0
}

// numbered returns a key that sorts by its number.
func numbered(prefix string, n uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(prefix), n)
}

func numberIn(key []byte) (uint64, error) {
	if len(key) < 8 {
		return 0, fmt.Errorf("%w: an entry has no number", ErrDamaged)
	}
	return binary.BigEndian.Uint64(key[len(key)-8:]), nil
}

// A storedRecord is a record as the store has it: a byte of flags, then four fields behind their
// 32-bit lengths.
type storedRecord struct {
	private                              bool
	hashes, attributes, secret, envelope []byte
}

func parseRecord(value []byte) (s storedRecord, err error) {
	if len(value) > 0 && value[0] <= 1 {
		s.private = value[0] == 1
		rest, ok := cutFields(value[1:], &s.hashes, &s.attributes, &s.secret, &s.envelope)
		// Anyone can seal a deposit, so a private record is never one.
		if ok && len(rest) == 0 && len(s.hashes)%termSize == 0 && (len(s.envelope) == 0 || len(s.envelope) == envelopeSize && !s.private) {
			return s, nil
		}
	}
	return s, fmt.Errorf("%w: a record is malformed", ErrDamaged)
}

func appendFields(data []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
	}
	return data
}

// cutFields undoes appendFields. The fields are views of data.
func cutFields(data []byte, fields ...*[]byte) (rest []byte, ok bool) {
	for _, field := range fields {
		if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
			return nil, false
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		*field, data = data[4:end:end], data[end:]
	}
	return data, true
}

func (t *Txn) encode(r *Record, hashes []byte) (value []byte, err error) {
	attributes := r.Attributes
	if r.Private {
		if attributes, err = seal(t.key.part(sealPart), attributes, numbered(recordPrefix, r.ID)); err != nil {
			return nil, err
		}
	}
	return appendFields([]byte{r.flags()}, hashes, attributes, r.Secret, r.Envelope), nil
}

// decode returns nil for a record that the transaction may not see.
func (t *Txn) decode(id uint64, value []byte) (*Record, error) {
	s, err := parseRecord(value)
	if err != nil || s.private && t.key == nil {
		return nil, err
	}
	// Appending leaves an empty field nil.
	r := &Record{ID: id, Private: s.private, Secret: append([]byte(nil), s.secret...), Envelope: append([]byte(nil), s.envelope...)}
	if !s.private {
		r.Attributes = bytes.Clone(s.attributes)
	} else if r.Attributes, err = unseal(nil, t.key.part(sealPart), s.attributes, numbered(recordPrefix, id)); err != nil {
		return nil, fmt.Errorf("record %d: %w", id, err)
	}
	return r, nil
}

// Get returns a record, or nil if the transaction sees none with that ID.
func (t *Txn) Get(id uint64) (*Record, error) {
	value, err := t.reader.Get(numbered(recordPrefix, id))
	if value == nil {
		return nil, err
	}
	return t.decode(id, value)
}

// Each visits the records that the transaction sees, in order of ID.
func (t *Txn) Each(visit func(*Record) error) error {
	return t.reader.Scan([]byte(recordPrefix), func(key, value []byte) error {
		id, err := numberIn(key)
		if err != nil {
			return err
		}
		r, err := t.decode(id, value)
		if r == nil {
			return err
		}
		return visit(r)
	})
}

// Counts is a token's tally of records.
type Counts struct {
	Records uint64 `json:"records"`
	// LastID only grows, so no ID is used twice.
	LastID uint64 `json:"last_id"`
}

// Counts returns the tally.
func (t *Txn) Counts() (counts Counts, err error) {
	err = t.load(countsKey, &counts)
	return counts, err
}

// NewID counts one more record, which the caller must Put under the ID returned.
func (t *Txn) NewID() (uint64, error) {
	counts, err := t.Counts()
	if err != nil {
		return 0, err
	}
	counts.Records++
	counts.LastID++
	return counts.LastID, t.save(countsKey, counts)
}

// Put stores a new or changed record, which Lookup then finds by each of the terms.
func (t *Txn) Put(r *Record, terms ...[]byte) error {
	if r.Private && t.key == nil {
		return ErrNeedsKey
	}
	if err := t.retract(r.ID); err != nil {
		return err
	}
	hashes, err := t.index(r, terms)
	if err != nil {
		return err
	}
	value, err := t.encode(r, hashes)
	if err != nil {
		return err
	}
	return t.writer.Put(numbered(recordPrefix, r.ID), value)
}

// Delete removes a record that exists.
func (t *Txn) Delete(id uint64) error {
	counts, err := t.Counts()
	if err != nil {
		return err
	}
	counts.Records--
	return errors.Join(t.retract(id), t.writer.Delete(numbered(recordPrefix, id)), t.save(countsKey, counts))
}

// retract takes what is stored under an ID, if anything, out of the index and of everyone's cache.
func (t *Txn) retract(id uint64) error {
	value, err := t.reader.Get(numbered(recordPrefix, id))
	if value == nil {
		return err
	}
	old, err := parseRecord(value)
	if err != nil {
		return err
	}
	for hash := range slices.Chunk(old.hashes, termSize) {
		if err := t.writer.Delete(numbered(indexPrefix+string(hash), id)); err != nil {
			return err
		}
	}
	return t.noteChange(id)
}
