package sdf

import (
	"encoding/hex"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// A device is a token with the keys that the client expects, and inputs for that client.
type device struct {
	*harness.Home
	random *rand.ChaCha8
	kek    []byte
}

func newDevice(t testing.TB) *device {
	d := &device{Home: harness.Cheap(t, "WARPHSM_PIN="+harness.PIN), random: rand.NewChaCha8([32]byte{})}
	d.kek = d.draw(16)
	d.Write("kek.hex", []byte(hex.EncodeToString(d.kek)))
	d.Write("password", []byte("sesame 1\r\n"))
	d.Warphsm("sdf", "keygen", "1", "--password-file", "password")
	return d
}

func (d *device) draw(size int) []byte {
	drawn := make([]byte, size)
	_, _ = d.random.Read(drawn)
	return drawn
}

// The client is not position-independent, so that some of its pointers look like 32-bit numbers.
func (d *device) compileClient() string {
	library := harness.Built(d.T, "asan/libwarphsm-sdf.so")
	flags := []string{"-O0", "-D_GNU_SOURCE", "-no-pie", "-fsanitize=address"}
	for _, part := range []string{"pairs.c", "secrets.c", "device.c"} {
		flags = append(flags, harness.Repository("conformance/sdf/testdata/"+part))
	}
	return d.Compile("conformance/sdf/testdata/client.c", append(flags, library, "-Wl,-rpath,"+filepath.Dir(library))...)
}

func TestClient(t *testing.T) {
	d := newDevice(t)
	for _, line := range []string{
		"keygen 1 --type rsa --password-file password", "kek 1 --password-file password", "keygen 2", "kek 2 --from kek.hex",
	} {
		d.Warphsm(strings.Fields("sdf " + line)...)
	}
	client := d.compileClient()
	run := func(name, module string) {
		t.Run(name, func(t *testing.T) {
			home := *d.Home
			home.T, home.Work, home.Env = t, t.TempDir(), slices.Concat(d.Env, []string{"WARPHSM_MODULE=" + harness.Built(t, module)})
			d := &device{&home, d.random, d.kek}
			checks := []func(){d.prepareSM2(), d.prepareRSA(), d.prepareSymmetric()}
			d.Run(client, "sm2", "rsa", "symmetric", "files", "rights", "mistakes", "forks", "threads")
			for _, check := range checks {
				check()
			}
		})
	}
	run("local", "libwarphsm.so")
	d.checkOpening(client)
	if trail := d.Warphsm("audit", "show"); !strings.Contains(trail, "wrong-password") {
		t.Errorf("the audit trail lacks the wrong password:\n%s", trail)
	}
	d.ServeClients()
	run("remote", "libwarphsm.so")
	run("light", "libwarphsm-client.so")
}

func (d *device) checkOpening(client string) {
	d.Env = append(d.Env, "WARPHSM_SO_PIN="+harness.SOPIN, "WARPHSM_MODULE="+d.Library)
	d.Warphsm("init", "other")
	d.Env = append(d.Env, "WARPHSM_TOKEN="+harness.Label)
	for setting, cause := range map[string]string{
		"WARPHSM_TOKEN=0":          "",
		"WARPHSM_TOKEN=other":      "",
		"WARPHSM_TOKEN=":           "2 tokens match",
		"WARPHSM_TOKEN=othe":       "0 tokens match",
		"WARPHSM_PIN=":             "WARPHSM_PIN must hold",
		"WARPHSM_PIN=wrong":        "CKR_PIN_INCORRECT",
		"WARPHSM_MODULE=absent.so": "cannot load",
		"WARPHSM_MODULE=libm.so.6": "C_GetInterface",
	} {
		said, err := d.Try("env", setting, "WARPHSM_LOG=stderr", client)
		if cause == "" && err != nil || cause != "" && (!strings.Contains(said, cause) || !strings.Contains(said, "gave 0x1000005")) {
			d.T.Errorf("with %s the client said %q (%v)", setting, said, err)
		}
	}
}

func TestTheLibraryExportsWhatItsHeaderDeclares(t *testing.T) {
	h := harness.Empty(t)
	header := string(h.Read(harness.Repository("include/warphsm-sdf.h")))
	exported := strings.Fields(h.Run("nm", "--dynamic", "--defined-only", "--just-symbols", harness.Built(t, "libwarphsm-sdf.so")))
	for _, name := range exported {
		if !strings.Contains(header, "\nint "+name+"(") {
			t.Errorf("the header lacks %s", name)
		}
	}
	if declared := strings.Count(header, "\nint SDF_"); declared != len(exported) {
		t.Errorf("%d functions are declared, and %d exported", declared, len(exported))
	}
}
