package softhsm

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	objectSuffix = ".object"
	headerFile   = "token" + objectSuffix
	// An object file starts with a count of its changes.
	generationSize = 8
	maxFileSize    = 64 << 20
)

// files is the store with a file for each object.
type files struct {
	dir   string
	names []string
}

func (f *files) header() ([]field, error) {
	fields, err := readObject(filepath.Join(f.dir, headerFile))
	if errors.Is(err, os.ErrNotExist) {
		err = Damaged(f.dir, errors.New("it lacks "+headerFile+", which holds the token's key"))
	}
	return fields, err
}

func (f *files) list() (int, error) {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, objectSuffix) && name != headerFile {
			f.names = append(f.names, name)
		}
	}
	return len(f.names), err
}

func (f *files) place(i int) string { return filepath.Join(f.dir, f.names[i]) }

func (f *files) object(i int) ([]field, error) { return readObject(f.place(i)) }

func readObject(path string) ([]field, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // A pipe must not hold us up.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A running SoftHSM rewrites a file in place under this lock. Where there are no locks, none runs.
	_ = unix.FcntlFlock(file.Fd(), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_RDLCK})
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, Damaged(path, errors.New("it is not a plain file of at most 64 MiB"))
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	fields, err := parseFile(data)
	if err != nil {
		clear(data)
		return nil, Damaged(path, err)
	}
	return fields, nil
}

func parseFile(data []byte) ([]field, error) {
	if len(data) <= generationSize {
		return nil, errors.New("it is empty")
	}
	return fileLayout.fields(data[generationSize:], false)
}
