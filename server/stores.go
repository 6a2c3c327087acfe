package server

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"path/filepath"
	"slices"

	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/etcdstore"
)

// Stores is where the tenants' tokens are kept: in a Home, or in an etcdstore.Cluster.
type Stores interface {
	Backend(tenant string) keystore.Backend
	// Health says why what was read from the stores may be out of date, if it may.
	Health() error
	Close() error
}

// OpenStores returns the cluster in the settings, or without one the folder home.
func OpenStores(home string, etcd Etcd) (Stores, error) {
	if len(etcd.Endpoints) == 0 {
		return Home(home), nil
	}
	return etcdstore.Open(etcdstore.Options{Endpoints: etcd.Endpoints, Prefix: etcd.Prefix, TLS: etcd.TLS, Lease: etcd.Lease.Duration()})
}

// Home keeps the default tenant's tokens where they are without a server, and gives every other
// tenant a home folder of its own inside it.
type Home string

// Backend implements Stores.
func (h Home) Backend(tenant string) keystore.Backend {
	if tenant == DefaultTenant {
		return keystore.Folder(filepath.Join(string(h), "tokens"))
	}
	return keystore.Folder(filepath.Join(string(h), "tenants", tenant, "tokens"))
}

// Health implements Stores. Files are always up to date.
func (Home) Health() error { return nil }

// Close implements Stores.
func (Home) Close() error { return nil }

// Move puts a token into another back end, under its own slot number if that is free, and returns
// the slot. Unless keep is set, it then removes the original. Its records stay sealed throughout.
func Move(from keystore.Backend, slot uint64, to keystore.Backend, keep bool) (uint64, error) {
	source, err := from.Open(slot)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	taken, err := to.List()
	if err != nil {
		return 0, err
	}
	target := slot
	if slices.Contains(taken, slot) {
		target = slices.Max(taken) + 1
	}
	if err := keystore.Copy(source, to, target); err != nil || keep {
		return target, err
	}
	if err := retire(source, to, target); errors.Is(err, errChanged) {
		return 0, errors.Join(err, to.Remove(target))
	} else if err != nil {
		return 0, err
	}
	return target, from.Remove(slot)
}

var errChanged = errors.New("the token changed while it was being copied, and stays where it was; stop its users and try again")

// retire empties the original in the transaction that finds it equal to its copy, so no key that a
// client was promised can slip in between the copy and the removal.
func retire(source keystore.Store, to keystore.Backend, target uint64) error {
	copied, err := to.Open(target)
	if err != nil {
		return err
	}
	defer copied.Close()
	want := sha256.New()
	if err := copied.View(func(r keystore.Reader) error { return digest(want, r) }); err != nil {
		return err
	}
	return source.Update(func(tx keystore.Tx) error {
		have := sha256.New()
		if err := digest(have, tx); err != nil {
			return err
		}
		if !slices.Equal(have.Sum(nil), want.Sum(nil)) {
			return errChanged
		}
		tx.Announce()
		return tx.Clear()
	})
}

func digest(h hash.Hash, r keystore.Reader) error {
	return r.Scan(nil, func(key, value []byte) error {
		for _, field := range [][]byte{key, value} {
			h.Write(binary.AppendUvarint(nil, uint64(len(field))))
			h.Write(field)
		}
		return nil
	})
}
