package tokens

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

const onGPU = "WARPHSM_BACKEND=gpu"

var onCard = os.Getenv("WARPHSM_GPU_PROGRAM") != ""

// onEachBackend runs a test with batches on the CPU, and on the emulated GPU unless there is a card.
func onEachBackend(t *testing.T, test func(*harness.Home)) {
	t.Parallel()
	t.Run("cpu", func(t *testing.T) { test(newHome(t)) })
	t.Run("gpu", func(t *testing.T) {
		h := newHome(t)
		h.Env = append(h.Env, onGPU)
		if !onCard {
			h.Env = append(h.Env, "WARPHSM_GPU_PROGRAM="+harness.Built(t, "emulated/warphsm-gpu"))
			h.Check(os.WriteFile(filepath.Join(h.Dir, "warphsm.toml"), []byte("gpu.timeout = 300\n"), 0o600))
		}
		test(h)
	})
}

// A host is a program that stops before and after its logout. At each stop it writes an empty line
// to standard error, and waits for a byte.
type host struct {
	*harness.Home
	command *exec.Cmd
	input   io.Writer
	stops   *bufio.Reader
}

// startHost runs a host up to its first stop.
func startHost(h *harness.Home, given []byte, program string, arguments ...string) *host {
	command := h.Command(program, arguments...)
	input, err := command.StdinPipe()
	h.Check(err)
	stops, err := command.StderrPipe()
	h.Check(err)
	command.Stdout = new(bytes.Buffer)
	h.Check(command.Start())
	p := &host{h, command, input, bufio.NewReader(stops)}
	p.runOn(given)
	return p
}

func (p *host) runOn(text []byte) {
	p.Check(failure(p.input.Write(text)))
	if line, _ := p.stops.ReadString('\n'); line != "\n" {
		p.T.Fatal(line, p.command.Wait(), p.command.Stdout)
	}
}

func (p *host) search(secrets *needles) map[string]int {
	found, workers := secrets.inProcess(p.Home, p.command.Process.Pid), harness.Children(p.command.Process.Pid)
	if (len(workers) > 0) != slices.Contains(p.Env, onGPU) {
		p.T.Errorf("the workers are %v", workers)
	}
	if !onCard {
		return found // what a card has in registers, the emulated worker has on its stacks
	}
	for _, worker := range workers {
		for name, count := range secrets.inProcess(p.Home, worker) {
			found[name+" in the worker"] = count
		}
	}
	return found
}

func (p *host) wantFound(found map[string]int, names ...string) {
	p.T.Helper()
	for _, name := range names {
		if found[name] == 0 {
			p.T.Errorf("the scan misses %q, which is in use; it finds %v", name, found)
		}
	}
}

func (p *host) wantNone(when string, found map[string]int) {
	p.T.Helper()
	if len(found) > 0 {
		p.T.Errorf("pieces of secrets are in %s: %v", when, found)
	}
}

func (p *host) end() {
	p.Check(failure(p.input.Write([]byte{0})))
	p.Check(p.command.Wait())
}
