package packaging

import (
	"os"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// withP11Kit returns a user of an installation, whose tokens are in the default home.
func withP11Kit(t *testing.T) (h *harness.Home, prefix string) {
	h, prefix = harness.Empty(t), t.TempDir()
	runMake(h, "install", "PREFIX="+prefix)
	h.Env = append(h.Env, "WARPHSM_HOME=", "XDG_DATA_HOME=", "HOME="+h.Work, "WARPHSM_PIN="+harness.PIN, "WARPHSM_SO_PIN="+harness.SOPIN)
	return h, prefix
}

// registered runs a program that sees no p11-kit file but ours, and reports whether it loaded the library.
// Root's p11-kit reads no file of the user's, so ours takes the place of the system's in a namespace.
func registered(h *harness.Home, prefix string, command ...string) (printed string, loaded bool) {
	const script = `mount --bind "$0/share/p11-kit/modules" /usr/share/p11-kit/modules && LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/ld exec "$@"`
	printed = h.Run("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", script, prefix}, command...)...)
	log := h.Run("sh", "-c", "cat ld.* && rm ld.*")
	if !strings.Contains(log, "libwarphsm-lazy.so") {
		h.T.Errorf("%s does not load the module of the p11-kit file", command[0])
	}
	return printed, strings.Contains(log, "file=libwarphsm.so")
}

func TestP11KitLoadsTheLibraryOnlyForATokenAndFindsThat(t *testing.T) {
	t.Parallel()
	h, prefix := withP11Kit(t)
	if _, loaded := registered(h, prefix, "p11tool", "--list-tokens", "--batch"); loaded {
		t.Error("a user without tokens gets Go's runtime")
	}
	_, err := os.Stat(h.Path(".local"))
	if !os.IsNotExist(err) {
		t.Errorf("a folder was made: %v", err)
	}
	h.Run(prefix+"/bin/warphsm", "init", "mine")
	h.Run(prefix+"/bin/warphsm", "keygen", "signer", "--type", "p256")
	if _, loaded := registered(h, prefix, "trust", "list"); loaded {
		t.Error("a program that uses no token gets Go's runtime")
	}
	printed, loaded := registered(h, prefix, "p11tool", "--login", "--set-pin", harness.PIN, "--test-sign", "pkcs11:token=mine;object=signer")
	if !loaded || !strings.Contains(printed, "Verifying against public key in the token... ok") {
		t.Errorf("p11tool says:\n%s", printed)
	}
	info := func(library string) string {
		text, _ := h.Try("pkcs11-tool", "--module", prefix+"/lib/"+library, "--show-info")
		return text
	}
	if lazy, real := info("libwarphsm-lazy.so"), info("libwarphsm.so"); lazy != real || !strings.Contains(real, "WarpHSM") {
		t.Errorf("the module says:\n%s\nand the library:\n%s", lazy, real)
	}
}
