package packaging

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// pages are those whose commands run. Each page is one shell script, in an empty folder with no
// tokens, and with the PINs and the password in its environment. A block's first line says what it is:
//
//	```sh              commands, which must all succeed
//	```sh openssl-4.0  the same, with the OpenSSL of -openssl4 first on PATH; left out without it
//	```LANG file=NAME  a file to write
//	```text output     lines that the commands above print, in which ... stands for any text
//
// Any other block, such as "sh norun", is left out. /usr/local stands for the installation,
// ~/warphsm for the checkout, and :8443 for a free port.
var pages = []string{"install", "command", "ca", "pkcs11-tool", "nginx", "light", "haproxy", "go", "c", "softhsm", "server", "openssl", "java", "pairing", "sdf", "tlcp", "python"}

var fence = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")

// A page is a script, and what each of its steps must print. Step N prints into the file .N.
type page struct {
	script  strings.Builder
	outputs []string
}

func readPage(text string) *page {
	p := new(page)
	p.script.WriteString("set -euo pipefail\ntrap 'echo \"failed: $BASH_COMMAND\"' ERR\n")
	steps := 0 // before the last block of commands
	for _, block := range fence.FindAllStringSubmatch(text, -1) {
		kind, body := block[1], block[2]
		_, name, isFile := strings.Cut(kind, " file=")
		if strings.HasPrefix(kind, "sh") {
			steps = len(p.outputs)
		}
		switch {
		case isFile:
			fmt.Fprintf(&p.script, "cat >%s <<'END OF FILE'\n%sEND OF FILE\n", name, body)
		case kind == "sh":
			p.addStep(body)
		case kind == "sh openssl-4.0" && *harness.OpenSSL4 != "":
			p.addStep(fmt.Sprintf("PATH=%s/bin:$PATH\n%sPATH=${PATH#*:}\n", *harness.OpenSSL4, body))
		case kind == "text output" && len(p.outputs) > steps:
			p.outputs[len(p.outputs)-1] += body
		}
	}
	return p
}

func (p *page) addStep(commands string) {
	fmt.Fprintf(&p.script, "{\n%s} >.%d 2>&1\n", commands, len(p.outputs))
	p.outputs = append(p.outputs, "")
}

func (p *page) run(h *harness.Home) {
	shell := h.Command("bash", h.Write(".script", []byte(p.script.String())))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // With no terminal, nothing waits at a prompt.
	h.Check(shell.Start())
	defer syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) //nolint:errcheck // A page may leave a server running.
	err := shell.Wait()
	for i, want := range p.outputs {
		printed, _ := os.ReadFile(h.Path(fmt.Sprint(".", i)))
		if missing := missingLines(string(printed), want); err != nil || len(missing) > 0 {
			h.T.Errorf("block %d printed:\n%s\nand not %q", i+1, printed, missing)
		}
	}
	h.Check(err)
}

// missingLines disregards how much white space lies between words.
func missingLines(printed, want string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(want)), func(line string) bool {
		words := strings.Fields(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*"))
		return regexp.MustCompile(`(?m)^\s*` + strings.Join(words, `\s+`) + `\s*$`).MatchString(printed)
	})
}

func TestManual(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	runMake(harness.Empty(t), "install", "PREFIX="+prefix)
	for _, name := range pages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.Empty(t)
			h.Env = append(h.Env, "PATH="+prefix+"/bin:"+os.Getenv("PATH")+":/usr/sbin",
				"WARPHSM_PIN="+harness.PIN, "WARPHSM_SO_PIN="+harness.SOPIN, "WARPHSM_PASSWORD=a long password")
			text := h.Read(harness.Repository("docs/" + name + ".md"))
			here := strings.NewReplacer("/usr/local", prefix, "~/warphsm", harness.Repository("."), ":8443", strings.TrimPrefix(h.FreeAddresses(1)[0], "127.0.0.1"))
			p := readPage(here.Replace(string(text)))
			if len(p.outputs) == 0 {
				t.Fatal("the page has no commands")
			}
			p.run(h)
		})
	}
}

// runMake packs what is built, and builds nothing, since other tests are using those files.
func runMake(h *harness.Home, arguments ...string) string {
	h.T.Helper()
	harness.Built(h.T, "warphsm")
	return h.Run("make", append([]string{"--silent", "--directory", harness.Repository("."), "--old-file=installable"}, arguments...)...)
}
