package keystore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// A file is the Store in one bbolt file. bbolt admits one writing process while it is open, so a
// file opens it for each transaction.
type file struct {
	path   string
	lock   *lockFile
	closed atomic.Bool
}

var bucketName = []byte("warphsm")

func (f *file) View(read func(Reader) error) error {
	return f.transact(false, func(tx *fileTx) error { return read(tx) })
}

func (f *file) Update(write func(Tx) error) error {
	return f.transact(true, func(tx *fileTx) error { return write(tx) })
}

func (f *file) Version() (uint64, error) {
	if f.closed.Load() {
		return 0, fs.ErrClosed
	}
	return f.lock.changes()
}

func (f *file) Close() error {
	if f.closed.Swap(true) {
		return nil
	}
	return f.lock.close()
}

func (f *file) Scrub() error {
	return f.locked(func() error {
		if err := f.ensureSound(); err != nil {
			return err
		}
		if err := scrubPages(f.path); err != nil {
			return err
		}
		return f.markSound()
	})
}

func (f *file) transact(write bool, work func(*fileTx) error) error {
	var refusal error // the caller's own error, which is passed on as it is
	err := f.locked(func() error {
		if err := f.ensureSound(); err != nil {
			return err
		}
		err := withBolt(f.path, write, func(tx *bolt.Tx) error {
			refusal = work(&fileTx{bucket: tx.Bucket(bucketName), lock: f.lock})
			return refusal
		})
		if err != nil || !write {
			return err
		}
		return f.markSound()
	})
	if refusal != nil && !errors.Is(refusal, ErrDamaged) && !errors.Is(refusal, ErrNewerFormat) {
		return refusal
	}
	return err
}

// locked runs work under the token's lock. bbolt panics on a file that it does not understand, and
// reads through a mapping, where damage faults; both become errors here.
func (f *file) locked(work func() error) (err error) {
	if f.closed.Load() {
		return fs.ErrClosed
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
		err = describe(f.path, err)
	}()
	return f.lock.hold(work)
}

// ensureSound inspects the whole file if anything but a clean transaction has touched it: a crash,
// a copy, an editor. bbolt trusts its pages, and would loop, lose entries or overwrite them.
func (f *file) ensureSound() error {
	now, err := stampOf(f.path)
	if err != nil || now == f.lock.shared.sound {
		return err
	}
	f.lock.announceStranger()
	if err := f.inspect(); err != nil {
		return err
	}
	f.lock.shared.sound = now
	return nil
}

func (f *file) markSound() (err error) {
	f.lock.shared.sound, err = stampOf(f.path)
	return err
}

// Inspect checks every page and entry of the file, whether or not it looks changed.
func (f *file) Inspect() error { return f.locked(f.inspect) }

func (f *file) inspect() error {
	if err := checkPages(f.path); err != nil {
		return err
	}
	return withBolt(f.path, false, func(tx *bolt.Tx) error {
		bucket := tx.Bucket(bucketName)
		if bucket == nil {
			return fmt.Errorf("%w: it holds no token", ErrDamaged)
		}
		return (&fileTx{bucket: bucket}).checkAll()
	})
}

// withBolt runs one transaction on an existing file.
func withBolt(path string, write bool, work func(*bolt.Tx) error) error {
	var opened *os.File
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly: !write, PageSize: pageSize, NoStatistics: true, Timeout: 5 * time.Second,
		OpenFile: func(name string, flag int, mode os.FileMode) (file *os.File, err error) {
			opened, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
			return opened, err
		},
	})
	if err != nil {
		return err
	}
	defer db.Close()
	// Our own lock is held. A child forked during the transaction would keep bbolt's for ever.
	if err := unix.Flock(int(opened.Fd()), unix.LOCK_UN); err != nil {
		return err
	}
	if write {
		db.AllocSize = 1 << 20
		return db.Update(work)
	}
	return db.View(work)
}

// describe names the file in an error, and gives the system's errors their meaning here.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, ErrNoToken)
	}
	// bbolt flattens some errors to text.
	for _, full := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.EFBIG} {
		if strings.HasSuffix(err.Error(), full.Error()) {
			return fmt.Errorf("%s: %w: %w", path, ErrFull, full)
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}
