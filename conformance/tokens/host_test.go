package tokens

import (
	"bufio"
	"bytes"
	"io"
	"os/exec"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// onEachBackend runs a test with batches on the CPU, and on the GPU.
func onEachBackend(t *testing.T, test func(*harness.Home)) {
	t.Parallel()
	for _, backend := range []string{"cpu", "gpu"} {
		t.Run(backend, func(t *testing.T) {
			h := newHome(t)
			h.UseBackend(backend)
			test(h)
		})
	}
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
	input, stops := harness.Must(command.StdinPipe()), harness.Must(command.StderrPipe())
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
	if (len(workers) > 0) != slices.Contains(p.Env, "WARPHSM_BACKEND=gpu") {
		p.T.Errorf("the workers are %v", workers)
	}
	if !harness.OnCard {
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
