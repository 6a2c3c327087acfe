package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Command prepares a program to run in the working folder. It is killed when the test ends.
func (h *Home) Command(name string, arguments ...string) *exec.Cmd {
	return h.command(h.T.Context(), name, arguments...)
}

func (h *Home) command(ctx context.Context, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, arguments...)
	command.Dir, command.Env = h.Work, append(os.Environ(), h.Env...)
	command.WaitDelay = 5 * time.Second
	return command
}

// Try runs a program and returns all that it printed.
func (h *Home) Try(name string, arguments ...string) (string, error) {
	output, err := h.Command(name, arguments...).CombinedOutput()
	return string(output), err
}

// Run is Try for a program that must succeed.
func (h *Home) Run(name string, arguments ...string) string {
	h.T.Helper()
	output, err := h.Try(name, arguments...)
	if err != nil {
		h.T.Fatalf("%s %q: %v\n%s", name, arguments, err, output)
	}
	return output
}

// Printed is Run for a program whose standard output alone is wanted.
func (h *Home) Printed(name string, arguments ...string) string {
	h.T.Helper()
	command := h.Command(name, arguments...)
	command.Stderr = h.T.Output()
	output, err := command.Output()
	h.Check(err)
	return strings.TrimSpace(string(output))
}

// Warphsm runs the built command, which must succeed.
func (h *Home) Warphsm(arguments ...string) string {
	h.T.Helper()
	return h.Run(Built(h.T, "warphsm"), arguments...)
}

// Tool runs pkcs11-tool, logged in to the token.
func (h *Home) Tool(arguments ...string) string {
	h.T.Helper()
	return h.Run("pkcs11-tool", append([]string{"--module", h.Library, "--token-label", Label, "--login", "--pin", PIN}, arguments...)...)
}

// Compile builds a C program from the repository against p11-kit's header and ours, and returns its path.
func (h *Home) Compile(source string, flags ...string) string {
	h.T.Helper()
	program := h.Path(filepath.Base(source) + ".out")
	h.Run("cc", append([]string{
		"-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-I/usr/include/p11-kit-1", "-I" + Repository("include"),
		"-o", program, Repository(source),
	}, append(flags, "-ldl")...)...)
	return program
}

// Start runs a server until the test ends, and then asks it to stop. If the test has failed, it
// shows what the server printed.
func (h *Home) Start(name string, arguments ...string) *os.Process {
	h.T.Helper()
	return h.start(h.T.Context(), name, arguments...)
}

func (h *Home) start(ctx context.Context, name string, arguments ...string) *os.Process {
	h.T.Helper()
	log, err := os.CreateTemp(h.Work, "log")
	h.Check(err)
	command := h.command(ctx, name, arguments...)
	command.Stdout, command.Stderr = log, log
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	h.Check(command.Start())
	h.T.Cleanup(func() {
		ended := errors.Join(command.Wait(), log.Close())
		if h.T.Failed() {
			h.T.Logf("%s (%v):\n%s", name, ended, h.Read(log.Name()))
		}
	})
	return command.Process
}

// Children returns the processes that any thread of a process has started.
func Children(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	return children
}

// Await waits until a condition holds, for long enough that a loaded machine is no failure.
func (h *Home) Await(what string, holds func() bool) {
	h.T.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// NewOpenSSL returns the path of an openssl that has ML-DSA and ML-KEM. Debian's is too old.
func (h *Home) NewOpenSSL() string {
	h.T.Helper()
	return filepath.Join(h.Printed(Repository("scripts/conda-env"), "openssl-4.0", "openssl=4.0"), "bin", "openssl")
}
