package logging

import (
	"log/slog"
	"os"
)

// Use sends the log to a logger on standard error, for a program that has a log of its own.
func Use(logger *slog.Logger) { use(&sink{logger, os.Stderr}) }
