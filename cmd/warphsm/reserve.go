package main

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// reserveStep is the bytes reserved at a time. Writing waits for each step.
const reserveStep = 4 << 20

// A reservation gets the pages of a new file in memory ahead of the writing, which is then more than
// twice as fast. It does most of that while a GPU worker starts, and the writing has little to do.
type reservation struct {
	file    *os.File
	ended   atomic.Bool
	running sync.WaitGroup
}

// reserve begins to reserve size bytes of w, if that is a file in memory with ample room.
func (r *reservation) reserve(w io.Writer, size int64) {
	file, isFile := w.(*os.File)
	var system unix.Statfs_t
	if !isFile || size < 2*reserveStep || unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type != unix.TMPFS_MAGIC {
		return
	}
	r.file, size = file, min(size, int64(system.Bavail)*system.Bsize/4)
	r.running.Go(func() {
		for at := int64(0); at+reserveStep <= size && !r.ended.Load(); at += reserveStep {
			if unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, at, reserveStep) != nil {
				return // writing finds the cause, if it matters
			}
		}
	})
}

// end gives back what has not been written.
func (r *reservation) end() error {
	r.ended.Store(true)
	if r.running.Wait(); r.file == nil {
		return nil
	}
	info, err := r.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return r.file.Truncate(info.Size())
}
