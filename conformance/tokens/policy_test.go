package tokens

import (
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestPINRetriesAcrossProcesses(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	tool := func(want string, arguments ...string) {
		t.Helper()
		output, _ := h.Try("pkcs11-tool", append([]string{"--module", h.Library}, arguments...)...)
		if !strings.Contains(output, want) {
			t.Fatalf("want %q in:\n%s", want, output)
		}
	}
	logIn := func(want, pin string) { tool(want, "--login", "--pin", pin, "--list-objects") }
	for try := 1; try <= 10; try++ {
		logIn("CKR_PIN_INCORRECT", "guess")
		if flag := map[int]string{1: "user PIN count low", 9: "final user PIN try", 10: "user PIN locked"}[try]; flag != "" {
			tool(flag, "--list-slots")
		}
	}
	logIn("CKR_PIN_LOCKED", harness.PIN)
	tool("successfully", "--login", "--login-type", "so", "--so-pin", harness.SOPIN, "--init-pin", "--new-pin", "654321")
	logIn("CKR_PIN_INCORRECT", harness.PIN)
	logIn("Private Key Object", "654321")
}
