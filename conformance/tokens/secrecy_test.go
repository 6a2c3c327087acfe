package tokens

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	keys    = flag.Int("keys", 300, "how many keys TestMoreKeysThanLockedMemory makes")
	memlock = flag.Int("memlock", 64<<10, "its limit on locked memory, in bytes")
)

func TestMoreKeysThanLockedMemory(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.Run(compile(h, "memlock"), h.Library, strconv.Itoa(*memlock), strconv.Itoa(*keys))
}

func TestNoLockedMemory(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	program := compile(h, "memlock")
	h.Run(program, h.Library, "0", "0")
	h.Run(program, h.Library, strconv.Itoa(64<<10), "taken")
	h.Tool("--list-objects")
}

func TestNoSecretInFilesOrAfterLogout(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.Env = append(h.Env, "WARPHSM_LOG="+filepath.Join(h.Dir, "log"))
	given := make([]byte, 64)
	rand.Read(given)
	pin, imported := given[:32], given[32:]
	imported[0] &= 0x7f

	host := h.Command(compile(h, "residue"), h.Library, strconv.Itoa(*rounds))
	input, err := host.StdinPipe()
	h.Check(err)
	stops, err := host.StdoutPipe()
	h.Check(err)
	host.Stderr = os.Stderr
	h.Check(host.Start())
	runOn := func(text []byte) {
		h.Check(failure(input.Write(text)))
		h.Check(failure(io.ReadFull(stops, make([]byte, 1))))
	}

	runOn(given)
	store, secrets := readStore(h, pin), newNeedles()
	secrets.add("the PIN", pin)
	secrets.add("the PIN's hash", store.pinKey)
	secrets.add("the token key", store.tokenKey)
	for _, key := range store.keys() {
		secrets.addKey(key)
	}
	inUse := secrets.inProcess(h, host.Process.Pid)
	for _, kind := range []ck.KeyType{ck.KeySM2, ck.KeyEC, ck.KeySM4} {
		if inUse[kind.String()] == 0 {
			t.Errorf("the scan misses a %v in use; it finds %v", kind, inUse)
		}
	}
	runOn([]byte{0})
	if left := secrets.inProcess(h, host.Process.Pid); len(left) > 0 {
		t.Errorf("pieces of secrets are in memory after the logout: %v", left)
	}
	h.Check(failure(input.Write([]byte{0})))
	h.Check(host.Wait())

	found := map[string]int{}
	for _, format := range []string{"%x", "%X"} {
		secrets.add("hex", fmt.Appendf(nil, format, given))
	}
	files := allFiles(h)
	if secrets.search(files, found); len(found) > 0 || bytes.Contains(files, []byte(harness.SOPIN)) || bytes.Contains(files, []byte("imported")) {
		t.Errorf("a file holds a PIN, the label of a private key, or pieces of secrets: %v", found)
	}
}
