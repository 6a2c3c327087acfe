// Package logging is the library's log. It is off until Start finds a file in the settings, because
// the library lives in someone else's process.
//
// Arguments are keys and values, as in log/slog, which quotes them so that a user's text cannot
// forge a line. No key material or PIN may be among them.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/warphsm/warphsm/internal/config"
)

type sink struct {
	*slog.Logger
	file *os.File
}

var current atomic.Pointer[sink]

// Writer returns the way to write to a log's file. The library replaces it, because a write to a broken
// pipe would end the host.
var Writer = func(file *os.File) io.Writer { return file }

// Start turns the log on if the settings ask for one.
func Start(c *config.Config) error { return To(c.Log.File) }

// To sends the log to a file, to "stderr", or with an empty path, nowhere.
func To(path string) error {
	switch path {
	case "":
		Stop()
	case "stderr":
		use(newSink(os.Stderr))
	default:
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("cannot write the log: %w", err)
		}
		use(newSink(file))
	}
	return nil
}

// Use sends the log to a logger on standard error, for a program that has a log of its own.
func Use(logger *slog.Logger) { use(&sink{logger, os.Stderr}) }

// Stop turns the log off.
func Stop() { use(nil) }

func newSink(file *os.File) *sink {
	return &sink{slog.New(slog.NewTextHandler(Writer(file), nil)).With("pid", os.Getpid()), file}
}

func use(next *sink) {
	if old := current.Swap(next); old != nil && old.file != os.Stderr {
		old.file.Close()
	}
}

// Enabled reports whether the log is on, so that a hot path can avoid building arguments.
func Enabled() bool { return current.Load() != nil }

// Info records an ordinary event.
func Info(message string, args ...any) { write(slog.LevelInfo, message, args) }

// Warn records trouble that the library worked around.
func Warn(message string, args ...any) { write(slog.LevelWarn, message, args) }

// Error records a failure that the caller was told of.
func Error(message string, args ...any) { write(slog.LevelError, message, args) }

func write(level slog.Level, message string, args []any) {
	if log := current.Load(); log != nil {
		log.Log(context.Background(), level, message, args...)
	}
}
