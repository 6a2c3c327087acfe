package tokens

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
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
	onEachBackend(t, func(h *harness.Home) {
		h.Env = append(h.Env, "WARPHSM_LOG="+filepath.Join(h.Dir, "log"))
		given := make([]byte, 64)
		rand.Read(given)
		pin, imported := given[:32], given[32:]
		imported[0] &= 0x7f
		host := startHost(h, given, compile(h, "residue"), h.Library)

		store, secrets := readStore(h, pin), newNeedles()
		secrets.add("the PIN", pin)
		secrets.add("the PIN's hash", store.pinKey)
		secrets.add("token key", store.tokenKey)
		for _, key := range store.keys() {
			secrets.addKey(key)
		}
		host.searchAroundLogout(secrets, "token key", ck.KeySM2.String(), ck.KeyEC.String(), ck.KeySM4.String())

		secrets.add("hex", fmt.Appendf(nil, "%x%X", given, given))
		files, found := allFiles(h), map[string]int{}
		secrets.search(files, found)
		if len(found) > 0 || bytes.Contains(files, []byte(harness.SOPIN)) || bytes.Contains(files, []byte("imported")) {
			h.T.Errorf("a file holds a PIN, the label of a private key, or pieces of secrets: %v", found)
		}
	})
}
