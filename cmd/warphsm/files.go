package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/scheduler"
)

// standardStream is the file name that stands for standard input or output.
const standardStream = "-"

// The modes of output files, before the umask.
const (
	publicFile  fs.FileMode = 0o644
	privateFile fs.FileMode = 0o600
)

// An input is a file or standard input, open for reading.
type input struct {
	io.ReadCloser
	name   string
	size   int64 // -1 where it is not known
	offset int64
	bar    *progressbar.ProgressBar
}

type fileID struct{ device, inode uint64 }

func identify(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{stat.Dev, stat.Ino}
}

// inputFiles holds the fileID of every file opened for reading, so that no output replaces one.
var inputFiles sync.Map

func openInput(cmd *cobra.Command, path string) (*input, error) {
	if path == standardStream {
		return &input{ReadCloser: io.NopCloser(cmd.InOrStdin()), name: "standard input", size: -1}, nil
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info == nil || !info.Mode().IsRegular() {
		return &input{ReadCloser: file, name: path, size: -1}, nil
	}
	inputFiles.Store(identify(info), true)
	return &input{ReadCloser: file, name: path, size: info.Size()}, nil
}

// lines reads the input as a list, with one item on each line.
func (in *input) lines() *textfile.Scanner {
	return textfile.NewScanner(in, in.name)
}

func (in *input) Read(data []byte) (n int, err error) {
	if n = in.readOnCores(data); n == 0 {
		n, err = in.ReadCloser.Read(data)
	}
	if in.offset += int64(n); in.bar != nil {
		_ = in.bar.Add(n) // It complains if the file has grown, which is no reason to stop.
	}
	return n, err
}

// readOnCores makes a long read of a regular file in parts, since one core copies a sixth of what
// memory can. After any failure it has read nothing, and a plain read finds the cause.
func (in *input) readOnCores(data []byte) int {
	const grain = 256 << 10
	file, isFile := in.ReadCloser.(*os.File)
	size := int(min(int64(len(data)), in.size-in.offset))
	if !isFile || size < 2*grain {
		return 0
	}
	var failed atomic.Bool
	scheduler.Parallel(size, grain, func(from, to int) {
		if _, err := file.ReadAt(data[from:to], in.offset+int64(from)); err != nil {
			failed.Store(true)
		}
	})
	if failed.Load() {
		return 0
	} else if _, err := file.Seek(int64(size), io.SeekCurrent); err != nil {
		return 0
	}
	return size
}

// newProgress returns a bar as long as the input.
func (in *input) newProgress(cmd *cobra.Command, what string) *progressbar.ProgressBar {
	return newProgress(cmd, what, cmp.Or(in.size, -1), progressbar.OptionShowBytes(true))
}

// showProgress draws a bar that follows the reading of the input, until the result is called.
func (in *input) showProgress(cmd *cobra.Command, what string) (done func()) {
	in.bar = in.newProgress(cmd, what)
	return func() { _ = in.bar.Close() }
}

// readFile returns a whole file, or refuses one of more than limit bytes.
func readFile(cmd *cobra.Command, path string, limit int64) ([]byte, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return in.readAll(limit)
}

func (in *input) readAll(limit int64) (_ []byte, err error) {
	var data bytes.Buffer
	if in.size <= limit {
		data.Grow(int(in.size) + 1 + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(in, limit+1))
	}
	if max(in.size, in.offset) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes for this input", in.name, limit)
	}
	return data.Bytes(), err
}

// writeFile is writeOutput for bytes that are at hand.
func writeFile(cmd *cobra.Command, path string, mode fs.FileMode, data []byte) error {
	return writeOutput(cmd, path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// writeOutput lets write fill the file at path, or standard output. A file appears whole or not
// at all: after an error or an interrupt, what was there before is untouched.
func writeOutput(cmd *cobra.Command, path string, mode fs.FileMode, write func(io.Writer) error) error {
	if path == standardStream {
		return write(cmd.OutOrStdout())
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return replaceFile(path, mode, write)
	} else if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return writeInPlace(path, write)
	}
	if _, isInput := inputFiles.Load(identify(info)); isInput {
		return fmt.Errorf("%s is an input of this command; name another output file", path)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replaceFile(target, mode, write)
}

// startFlush sends what a file has been given on its way to the disk, so that the sync at its end
// has little left to wait for.
func startFlush(w io.Writer) {
	if file, ok := w.(*os.File); ok {
		_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // It fails on a pipe.
	}
}

// writeInPlace serves pipes and devices, which a rename would remove.
func writeInPlace(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func replaceFile(path string, mode fs.FileMode, write func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(path), ".warphsm-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	discard := func() { _, _ = file.Close(), os.Remove(partial) }
	defer discard()
	defer onInterrupt(discard)()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
