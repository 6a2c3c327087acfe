package keystore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/internal/rescue"
)

// A lockFile queues the processes that share a token, and holds the change counter that they map.
//
// The lock is a POSIX record lock, because a forked child does not inherit one. Such a lock belongs
// to the whole process, and closing any descriptor of the file drops it. So a process opens each
// lock file once, and its goroutines take turns. A process may also have loaded two copies of
// the library. They queue on a second lock, which belongs to the open file, on a byte that only this
// process uses.
type lockFile struct {
	file   *os.File
	id     fileID
	mapped []byte
	shared *sharedState
	// readOnly says that the file could be opened only to read. Its locks then keep out writers alone.
	readOnly bool
	turn     chan struct{} // holds a value while a goroutine has the token
	users    int           // guarded by lockFiles
	shown    time.Time     // when the holder last changed holds
	// blocked is the hold that this process has been waiting for.
	blocked atomic.Pointer[sighting]
}

// sharedState is the content of a lock file. Losing it costs one inspection of the keystore.
type sharedState struct {
	changes atomic.Uint64
	// sound describes the keystore's file as the last clean transaction or inspection left it.
	sound stamp
	// holds changes whenever a process that can write takes or leaves the lock, or goes on under it.
	holds atomic.Uint64
}

type fileID struct{ device, inode uint64 }

// A stamp changes whenever a file is written or replaced.
type stamp struct {
	id            fileID
	size, changed int64
}

func stampOf(path string) (stamp, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return stamp{}, err
	}
	return stamp{fileID{stat.Dev, stat.Ino}, stat.Size, stat.Ctim.Nano()}, nil
}

var lockFiles = struct {
	sync.Mutex
	open map[fileID]*lockFile
}{open: map[fileID]*lockFile{}}

// errNoLock means that no writer has used a lock file, and this process cannot.
var errNoLock = errors.New("there is no lock file")

func openLock(path string) (*lockFile, error) {
	lockFiles.Lock()
	defer lockFiles.Unlock()
	now, _ := stampOf(path) // a missing file has the zero ID, which no open one has
	lock := lockFiles.open[now.id]
	if lock == nil {
		lock = &lockFile{turn: make(chan struct{}, 1)}
		var err error
		if lock.file, err = create(path, os.O_RDWR); forbidden(err) {
			lock.file, err = os.Open(path)
			if lock.readOnly = true; errors.Is(err, fs.ErrNotExist) {
				return nil, errNoLock
			}
		}
		if err != nil {
			return nil, err
		}
		if err := lock.mapState(); err != nil {
			return nil, errors.Join(err, lock.file.Close())
		}
		lockFiles.open[lock.id] = lock
	}
	lock.users++
	return lock, nil
}

func (l *lockFile) mapState() error {
	const size = int(unsafe.Sizeof(sharedState{}))
	now, err := stampOf(l.file.Name())
	if err != nil {
		return err
	}
	// A write, unlike a hole, reserves the disk block behind the mapping. The byte lies past the
	// state, which another process may have begun to use.
	access := unix.PROT_READ | unix.PROT_WRITE
	if l.readOnly {
		if access = unix.PROT_READ; now.size == 0 {
			return errNoLock
		}
	} else if now.size <= int64(size) {
		if _, err := l.file.WriteAt([]byte{0}, int64(size)); err != nil {
			return err
		}
	}
	if l.mapped, err = unix.Mmap(int(l.file.Fd()), 0, size, access, unix.MAP_SHARED); err != nil {
		return fmt.Errorf("mapping the lock file: %w", err)
	}
	l.id, l.shared = now.id, (*sharedState)(unsafe.Pointer(&l.mapped[0]))
	return nil
}

func (l *lockFile) close() error {
	lockFiles.Lock()
	defer lockFiles.Unlock()
	if l.users--; l.users > 0 {
		return nil
	}
	delete(lockFiles.open, l.id)
	// Closing must wait for another copy's transaction. A forked child may share l.file, and would
	// keep a lock that was not undone, so this one is on a file that ends here.
	if last, err := os.OpenFile(l.file.Name(), os.O_RDWR, 0); err == nil {
		defer last.Close()
		// Where this fails, so does every copy's transaction.
		for deadline := time.Now().Add(writePatience); busy(amongCopies.set(last, unix.F_WRLCK)) && time.Now().Before(deadline); {
			time.Sleep(longestPause)
		}
	}
	return errors.Join(unix.Munmap(l.mapped), l.file.Close())
}

// announce bumps the change counter. It comes before the commit, so that no crash can fall between
// a change and the news of it; whoever sees the news then waits for the lock.
func (l *lockFile) announce() { l.shared.changes.Add(1) }

// announceStranger says that the keystore's file may be another, such as an older copy of itself.
func (l *lockFile) announceStranger() { l.shared.changes.Add(Era) }

func (l *lockFile) changes() (count uint64, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer rescue.With(func(any) { err = fmt.Errorf("%w: %s was cut off while in use", ErrDamaged, l.file.Name()) })
	return l.shared.changes.Load(), nil
}
