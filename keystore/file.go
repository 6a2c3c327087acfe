package keystore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/internal/rescue"
)

// A file is the Store in one bbolt file. bbolt admits one writing process while it is open, so a
// file opens it for each transaction.
type file struct {
	path   string
	lock   *lockFile // nil for a read-only token that has none
	closed atomic.Bool
	// watch is nil unless the token is read-only.
	watch *watch
}

// A watch follows a read-only file, which cannot keep its state in the lock file, and may be replaced
// by someone who tells no one, as a container's secrets are.
type watch struct {
	mu          sync.Mutex
	seen, sound stamp
	era         uint64
}

var bucketName = []byte("warphsm")

func (f *file) View(read func(Reader) error) error { return f.view(readPatience, read) }

// view peeks once the holder has not moved for a while.
func (f *file) view(patience time.Duration, read func(Reader) error) error {
	for {
		err := f.transact(false, patience, func(tx *fileTx) error { return read(tx) })
		if !errors.Is(err, ErrHeld) {
			return err
		}
		var refusal error
		err = f.guarded(func() error {
			refusal = f.peek(read)
			return nil
		})
		if !errors.Is(refusal, errMoved) {
			return cmp.Or(err, refusal)
		}
	}
}

func (f *file) Update(write func(Tx) error) error {
	if f.watch != nil {
		return describe(f.path, ErrReadOnly)
	}
	return f.transact(true, writePatience, func(tx *fileTx) error { return write(tx) })
}

func (f *file) Version() (version uint64, err error) {
	if f.closed.Load() {
		return 0, fs.ErrClosed
	}
	if f.lock != nil {
		version, err = f.lock.changes()
	}
	if w := f.watch; w != nil {
		now, _ := stampOf(f.path) // a transaction says what is wrong with it
		w.mu.Lock()
		defer w.mu.Unlock()
		if now != w.seen {
			w.seen, w.era = now, w.era+Era
		}
		version += w.era
	}
	return version, err
}

func (f *file) Close() error {
	if f.closed.Swap(true) || f.lock == nil {
		return nil
	}
	return f.lock.close()
}

func (f *file) Scrub() error {
	return f.locked(writePatience, func() error {
		if err := f.ensureSound(); err != nil {
			return err
		}
		if err := scrubPages(f.path); err != nil {
			return err
		}
		return f.markSound()
	})
}

func (f *file) transact(write bool, patience time.Duration, work func(*fileTx) error) error {
	var refusal error // the caller's own error, which is passed on as it is
	err := f.locked(patience, func() error {
		if err := f.ensureSound(); err != nil {
			return err
		}
		var noRoom error
		err := withBolt(f.path, write, func(tx *bolt.Tx) error {
			t := &fileTx{bucket: tx.Bucket(bucketName), lock: f.lock}
			if refusal = work(t); refusal != nil || !write || t.urgent {
				return refusal
			}
			noRoom = keepReserve(f.path, tx.Size())
			return noRoom
		})
		if !write || err != nil && noRoom == nil {
			return err
		}
		return cmp.Or(noRoom, f.markSound())
	})
	if refusal != nil && !errors.Is(refusal, ErrDamaged) && !errors.Is(refusal, ErrNewerFormat) {
		return refusal
	}
	return err
}

// reserve is the room past a file's last page that only urgent transactions may use up.
const reserve = 256 << 10

// keepReserve has the file system set that room aside, where it can.
func keepReserve(path string, used int64) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || stat.Blocks*512 >= used+reserve {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, used, 2*reserve); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return nil
}

// locked runs work under the token's lock.
func (f *file) locked(patience time.Duration, work func() error) error {
	return f.guarded(func() error { return f.lock.hold(patience, work) })
}

// guarded runs work on the file. bbolt panics on one that it does not understand, and reads through a
// mapping, where damage faults; both become errors here.
func (f *file) guarded(work func() error) (err error) {
	if f.closed.Load() {
		return fs.ErrClosed
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { err = describe(f.path, err) }()
	defer rescue.With(func(cause any) { err = fmt.Errorf("%w: %v", ErrDamaged, cause) })
	return work()
}

// ensureSound inspects the whole file if anything but a clean transaction has touched it: a crash,
// a copy, an editor. bbolt trusts its pages, and would loop, lose entries or overwrite them.
func (f *file) ensureSound() error {
	now, err := stampOf(f.path)
	if err != nil || f.lock != nil && now == f.lock.shared.sound {
		return err
	}
	if w := f.watch; w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if now != w.sound {
			if err = f.inspect(); err == nil {
				w.sound = now
			}
		}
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
func (f *file) Inspect() error { return f.locked(writePatience, f.inspect) }

func (f *file) inspect() error {
	if err := checkPages(f.path, f.watch == nil); err != nil {
		return err
	}
	return withBolt(f.path, false, func(tx *bolt.Tx) error {
		bucket := tx.Bucket(bucketName)
		if bucket == nil {
			return fmt.Errorf("%w: it holds no token", ErrDamaged)
		}
		return (&fileTx{bucket: bucket, lock: f.lock}).checkAll()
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
	if errors.Is(err, unix.EROFS) {
		return fmt.Errorf("%s: %w: %w", path, ErrReadOnly, unix.EROFS)
	}
	// bbolt flattens some errors to text.
	for _, full := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.EFBIG} {
		if strings.HasSuffix(err.Error(), full.Error()) {
			return fmt.Errorf("%s: %w: %w", path, ErrFull, full)
		}
	}
	return fmt.Errorf("%s: %w", path, err)
}
