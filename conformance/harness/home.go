// Package harness gives a test a scratch token, and ways to reach it through the built library:
// other programs, miekg/pkcs11, and package client.
//
// Run make first. With -remote, each scratch token is behind its own warphsm serve.
package harness

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// The scratch token's label and PINs.
const (
	Label = "test"
	PIN   = "123456"
	SOPIN = "12345678"
)

// Remote is the flag -remote.
var Remote = flag.Bool("remote", false, "reach every token through warphsm serve")

// OpenSSL4 is the flag -openssl4, which make test-openssl4 sets.
var OpenSSL4 = flag.String("openssl4", "", "test the provider with the OpenSSL 4 under this `prefix`")

// Repository returns the path of a file in the repository.
func Repository(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", name)
}

// Built returns the path of a file that make has built, or that is in the folder WARPHSM_TEST_BUILD.
func Built(t testing.TB, name string) string {
	t.Helper()
	path := Repository("build/" + name)
	if folder := os.Getenv("WARPHSM_TEST_BUILD"); folder != "" {
		path = filepath.Join(folder, name)
	}
	// Looking at the file also tells go test that the result depends on it.
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run make first: %v", err)
	}
	return path
}

// A Home is a scratch WARPHSM_HOME and a working folder. Any error in its methods fails the test.
type Home struct {
	T testing.TB
	// Dir is WARPHSM_HOME, and Work is where commands run.
	Dir, Work string
	// Library is the path of libwarphsm.so.
	Library string
	// Env is added to the environment of each command, and of the library in this process.
	Env []string
}

// Empty returns a home without tokens.
func Empty(t testing.TB) *Home {
	t.Helper()
	h := local(t)
	h.serveIfRemote()
	return h
}

// New returns a home with one token, whose label is Label and whose PINs are set.
func New(t testing.TB) *Home {
	t.Helper()
	h := local(t)
	h.Run("pkcs11-tool", "--module", h.Library, "--init-token", "--label", Label, "--so-pin", SOPIN, "--init-pin", "--pin", PIN)
	h.serveIfRemote()
	return h
}

// Cheap is New with PINs that are quick to hash, and with variables that a server gets too.
func Cheap(t testing.TB, env ...string) *Home {
	t.Helper()
	h := local(t)
	h.Env = append(h.Env, env...)
	h.Write(h.StorePath(), h.Read(Repository("token/testdata/format1/blank.db")))
	h.serveIfRemote()
	return h
}

// OnCard is set if the tests were given a real GPU worker.
var OnCard = os.Getenv("WARPHSM_GPU_PROGRAM") != ""

// UseBackend has batches run on one back end. The GPU is the emulated one, unless there is a card.
func (h *Home) UseBackend(backend string) {
	h.Env = append(h.Env, "WARPHSM_BACKEND="+backend)
	if backend != "cpu" && !OnCard {
		h.Env = append(h.Env, "WARPHSM_GPU_PROGRAM="+Built(h.T, "emulated/warphsm-gpu"))
		h.Write(h.Dir+"/warphsm.toml", []byte("gpu.timeout = 300\n"))
	}
}

// StorePath returns the path of the first token's file.
func (h *Home) StorePath() string { return filepath.Join(h.Dir, "tokens", "0.db") }

// Store returns the file of the first token.
func (h *Home) Store() []byte { return h.Read(h.StorePath()) }

func local(t testing.TB) *Home {
	t.Helper()
	h := &Home{T: t, Dir: t.TempDir(), Work: t.TempDir(), Library: Built(t, "libwarphsm.so")}
	h.Env = []string{"WARPHSM_HOME=" + h.Dir, "WARPHSM_SERVER="}
	return h
}

// Check fails the test if there is an error.
func (h *Home) Check(err error) {
	h.T.Helper()
	if err != nil {
		h.T.Fatal(err)
	}
}

// Must is for set-up that only a broken test can fail, such as making a key for another implementation.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Path returns the path of a file in the working folder, or an absolute path as it is.
func (h *Home) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Work, name)
}

// Write writes the file at Path(name), with the folders that it needs, and returns that path.
func (h *Home) Write(name string, content []byte) string {
	h.T.Helper()
	h.Check(os.MkdirAll(filepath.Dir(h.Path(name)), 0o700))
	h.Check(os.WriteFile(h.Path(name), content, 0o600))
	return h.Path(name)
}

// Read reads the file at Path(name).
func (h *Home) Read(name string) []byte {
	h.T.Helper()
	content, err := os.ReadFile(h.Path(name))
	h.Check(err)
	return content
}
