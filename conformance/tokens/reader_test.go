package tokens

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// A reader opens a keystore as docs/keystore.md describes it, with none of the library's code.
type reader struct {
	*harness.Home
	entries map[string][]byte
	// pinKey opens tokenKey, which is the seal, index and audit keys.
	pinKey, tokenKey []byte
}

func withBucket(h *harness.Home, write bool, use func(*bolt.Bucket) error) {
	db, err := bolt.Open(h.StorePath(), 0o600, &bolt.Options{ReadOnly: !write})
	h.Check(err)
	defer db.Close()
	transact := db.View
	if write {
		transact = db.Update
	}
	h.Check(transact(func(tx *bolt.Tx) error { return use(tx.Bucket([]byte("warphsm"))) }))
}

func withChecksum(key, value string) []byte {
	return binary.BigEndian.AppendUint32([]byte(value), crc32.Checksum([]byte(key+value), crc32.MakeTable(crc32.Castagnoli)))
}

func readStore(h *harness.Home, userPIN []byte) *reader {
	r := &reader{Home: h, entries: map[string][]byte{}}
	withBucket(h, false, func(bucket *bolt.Bucket) error {
		return bucket.ForEach(func(key, value []byte) error {
			r.entries[string(key)] = bytes.Clone(value[:len(value)-crc32.Size])
			return nil
		})
	})
	var header struct {
		PINs [2]struct {
			Passes       uint32
			Memory       uint32 `json:"memory_kib"`
			Salt, Sealed []byte
		}
	}
	h.Check(json.Unmarshal(r.entries["header"], &header))
	pin := header.PINs[1]
	r.pinKey = argon2.IDKey(userPIN, pin.Salt, pin.Passes, pin.Memory, 1, 32)
	r.tokenKey = r.open(r.pinKey, pin.Sealed, "pin "+string(r.entries["serial"])+" user")
	return r
}

func (r *reader) open(key, sealed []byte, bound string) []byte {
	aead := harness.Must(chacha20poly1305.NewX(key[:32]))
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], []byte(bound))
	r.Check(err)
	return plain
}

// keys returns the attributes, secret ones included, of the objects that have a secret.
func (r *reader) keys() (keys []ck.Template) {
	for name, record := range r.entries {
		if name[:2] != "r/" {
			continue
		}
		var fields [4][]byte
		rest := record[1:]
		for i := range fields {
			size := binary.BigEndian.Uint32(rest)
			fields[i], rest = rest[4:][:size], rest[4+size:]
		}
		attributes, secret, instance := fields[1], fields[2], string(fields[3])
		mac := keyedHash(r.tokenKey[32:64], []byte("mac"), binary.BigEndian.AppendUint32(nil, uint32(len(name))), []byte(name), record[:len(record)-16])
		if !bytes.Equal(rest, mac[:16]) {
			r.T.Fatalf("record %x has the wrong MAC", name[2:])
		}
		if record[0] == 1 {
			attributes = r.open(r.tokenKey, attributes, name+instance)
		}
		if len(secret) > 0 {
			secret = r.open(r.tokenKey, secret, "S"+string(record[:1])+name[2:]+instance+string(attributes))
			key, err := ck.ParseTemplate(slices.Concat(attributes, secret))
			r.Check(err)
			keys = append(keys, key)
		}
	}
	return keys
}

type event struct {
	Action, Label string
	Signatures    int
}

func keyedHash(parts ...[]byte) []byte {
	inner := sha256.Sum256(slices.Concat(parts...))
	outer := sha256.Sum256(append([]byte{0}, inner[:]...))
	return outer[:]
}

// trail checks the audit trail and returns it.
func (r *reader) trail() []event {
	var head link
	r.Check(json.Unmarshal(r.entries["trail"], &head))
	archived := r.archived()
	events, state := r.packed(archived)
	for i := archived.Count + len(events); i < head.Count; i++ {
		events = append(events, event{})
		name := string(binary.BigEndian.AppendUint64([]byte("a/"), uint64(i+1)))
		entry := r.entries[name]
		key, body := make([]byte, 32), entry[17:]
		if entry[0] == 1 {
			key, body = r.tokenKey[64:], r.open(r.tokenKey, body, name)
		}
		state = keyedHash(key, []byte("entry"), state, entry[17:])
		if tag := sha256.Sum256(state); !bytes.Equal(tag[:16], entry[1:17]) {
			r.T.Fatalf("entry %d has the wrong tag", i+1)
		}
		r.Check(json.Unmarshal(body, &events[len(events)-1]))
	}
	if !bytes.Equal(state, head.State) {
		r.T.Fatal("the trail does not end in its head")
	}
	return events
}

// A link is the state of the chain after so many entries.
type link struct {
	Count int
	State []byte
}

func (r *reader) archived() link {
	checkpoints := struct{ Archived link }{link{0, keyedHash(r.tokenKey[64:], []byte("start"))}}
	if sealed := r.entries["checkpoints"]; sealed != nil {
		r.Check(json.Unmarshal(r.open(r.tokenKey, sealed, "checkpoints"), &checkpoints))
	}
	return checkpoints.Archived
}

// packed returns the entries in segments, and the chain's state after them.
func (r *reader) packed(from link) (events []event, state []byte) {
	for state = from.State; ; {
		name := string(binary.BigEndian.AppendUint64([]byte("b/"), uint64(from.Count+len(events)+1)))
		if r.entries[name] == nil {
			return events, state
		}
		var segment struct {
			Before, After link
			Events        []event
		}
		r.Check(json.NewDecoder(flate.NewReader(bytes.NewReader(r.open(r.tokenKey, r.entries[name], name)))).Decode(&segment))
		if !bytes.Equal(segment.Before.State, state) {
			r.T.Fatalf("the segment after entry %d does not continue the chain", len(events))
		}
		events, state = append(events, segment.Events...), segment.After.State
	}
}

// signatures adds up those in the trail and those that wait in counters.
func (r *reader) signatures() (sum int) {
	for _, e := range r.trail() {
		sum += e.Signatures
	}
	for name, sealed := range r.entries {
		if name[:2] == "u/" {
			for counter := range slices.Chunk(r.open(r.tokenKey, sealed, name), 72) {
				sum += int(binary.BigEndian.Uint64(counter[8:]))
			}
		}
	}
	return sum
}
