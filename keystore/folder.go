package keystore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// A Folder is the Backend that keeps slot N in the bbolt file N.db, beside its lock file N.lock.
// The folder is made with the first token.
type Folder string

const storeSuffix = ".db"

// Path returns the name of a slot's bbolt file.
func (f Folder) Path(slot uint64) string {
	return filepath.Join(string(f), strconv.FormatUint(slot, 10)+storeSuffix)
}

// List implements Backend.
func (f Folder) List() ([]uint64, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var slots []uint64
	for _, entry := range entries {
		slot, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), storeSuffix), 10, 31)
		if err == nil && entry.Name() == filepath.Base(f.Path(slot)) {
			slots = append(slots, slot)
		}
	}
	slices.Sort(slots)
	return slots, nil
}

// Open implements Backend.
func (f Folder) Open(slot uint64) (Store, error) {
	if _, err := os.Stat(f.Path(slot)); err != nil {
		return nil, describe(f.Path(slot), err)
	}
	return f.open(slot)
}

func (f Folder) open(slot uint64) (*file, error) {
	path := f.Path(slot)
	lock, err := openLock(strings.TrimSuffix(path, storeSuffix) + ".lock")
	if err != nil {
		return nil, describe(path, err)
	}
	return &file{path: path, lock: lock}, nil
}

// change runs work, which adds or removes a slot's file, under that slot's lock.
func (f Folder) change(slot uint64, work func(*file) error) error {
	store, err := f.open(slot)
	if err != nil {
		return err
	}
	defer store.Close()
	return store.locked(func() error {
		store.lock.announceStranger()
		if err := work(store); err != nil {
			return err
		}
		return syncFolder(string(f))
	})
}

// Create implements Backend.
func (f Folder) Create(slot uint64, fill func(Tx) error) error {
	if err := makeFolder(string(f)); err != nil {
		return describe(string(f), err)
	}
	return f.change(slot, func(store *file) error {
		if _, err := os.Lstat(store.path); err == nil {
			return ErrExists
		}
		draft := store.path + ".new"
		defer os.Remove(draft)
		if err := os.WriteFile(draft, nil, 0o600); err != nil {
			return err
		}
		if err := withBolt(draft, true, func(tx *bolt.Tx) error { return fillNew(tx, fill) }); err != nil {
			return err
		}
		return os.Rename(draft, store.path)
	})
}

func fillNew(tx *bolt.Tx, fill func(Tx) error) error {
	bucket, err := tx.CreateBucket(bucketName)
	if err != nil {
		return err
	}
	return fill(&fileTx{bucket: bucket})
}

// Remove implements Backend. The lock file stays, since other processes may be watching it.
func (f Folder) Remove(slot uint64) error {
	if _, err := os.Stat(f.Path(slot)); err != nil {
		return describe(f.Path(slot), err)
	}
	return f.change(slot, func(store *file) error { return os.Remove(store.path) })
}

// makeFolder makes a folder and its parents, and puts their names on disk.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); err != nil {
		return fmt.Errorf("flushing the folder: %w", err)
	}
	return nil
}
