package conformance

import (
	"bufio"
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var fuzzRounds = flag.Int("light-rounds", 150, "rounds of calls to a server that answers at random")

const lightClient = "libwarphsm-client.so"

// A served home has a server that a test can restart, and programs that use the light client.
type served struct {
	*harness.Home
	server *harness.Server
}

func serve(h *harness.Home, settings string) *served {
	s := &served{h, h.ServeClients("--config", h.Write("server.toml", []byte(settings)))}
	h.Env = append(h.Env, "WARPHSM_PIN="+harness.PIN)
	h.UseLight(lightClient)
	return s
}

// play runs a scene of testdata/light.c, and stops and kills the server by turns when that asks.
func (s *served) play(command ...string) {
	host := s.Command(command[0], command[1:]...)
	var complaints bytes.Buffer
	host.Stderr = &complaints
	in, out := harness.Must(host.StdinPipe()), harness.Must(host.StdoutPipe())
	s.Check(host.Start())
	for lines, n := bufio.NewScanner(out), 0; lines.Scan(); n++ {
		s.server.Restart([]os.Signal{syscall.SIGKILL, syscall.SIGTERM}[n%2])
		fmt.Fprintln(in)
	}
	if err := host.Wait(); err != nil {
		s.T.Errorf("%q: %v\n%s", command, err, &complaints)
	}
}

func TestTheLightClientLivesWhereGoCannot(t *testing.T) {
	t.Parallel()
	for folder, compiler := range map[string][]string{"": {"cc"}, "musl": {"musl-gcc"}, "asan": {"cc", "-fsanitize=address,undefined"}} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			s := serve(harness.Cheap(t), "")
			s.Warphsm("keygen", "signer")
			s.Env = append(s.Env, "WARPHSM_LOG=stderr")
			s.Run(compiler[0], append(compiler[1:], "-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-I/usr/include/p11-kit-1",
				"-I"+harness.Repository("include"), "-o", "host", harness.Repository("conformance/testdata/light.c"))...)
			for _, scene := range []string{"jail", "reused_descriptors", "unloading", "broken_log", "restarts", "threads", "large"} {
				command := []string{"./host", harness.Built(t, filepath.Join(folder, lightClient)), scene}
				if folder != "asan" && scene != "threads" { // their shadow and their stacks are larger
					command = append([]string{"prlimit", "--as=" + strconv.Itoa(64<<20)}, command...)
				}
				if scene == "jail" {
					command = append([]string{"unshare", "--map-root-user"}, command...)
				}
				s.play(command...)
			}
		})
	}
}

func TestTheLightClientIsSmallAndNeedsLibcAlone(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	file := h.Read(harness.Built(t, lightClient))
	needs := harness.Must(harness.Must(elf.NewFile(bytes.NewReader(file))).ImportedLibraries())
	if got := exports(h, lightClient); !slices.Equal(got, exports(h, "libwarphsm.so")) || !slices.Equal(needs, []string{"libc.so.6"}) {
		t.Errorf("it needs %q, and exports %q", needs, got)
	}
	if len(file) >= 200_000 {
		t.Errorf("it has %d bytes", len(file))
	}
}

func TestTheLightClientKeepsARandomServerInBounds(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	fuzzer := h.Compile("conformance/testdata/light_fuzz.c", "-fsanitize=address,undefined")
	h.Work = h.SocketFolder()
	printed := h.Run(fuzzer, harness.Built(t, "asan/"+lightClient), "1", strconv.Itoa(*fuzzRounds))
	if pieces, _ := strconv.Atoi(strings.TrimSpace(printed)); pieces < *fuzzRounds {
		t.Errorf("the client copied too few pieces to show anything: %s", printed)
	}
}

func TestTheLightClientNamesTheCause(t *testing.T) {
	t.Parallel()
	s := serve(harness.Cheap(t), "")
	for variable, cause := range map[string]string{
		"WARPHSM_SERVER=":                                  "set WARPHSM_SERVER to one unix:PATH",
		"WARPHSM_SERVER=hsm:7443":                          "set WARPHSM_SERVER to one unix:PATH",
		"WARPHSM_SERVER=" + s.server.Address + ".absent":   "No such file",
		"WARPHSM_SERVER=unix:/" + strings.Repeat("x", 110): "longer than the 107 bytes",
		"WARPHSM_SERVER_USER=54321":                        "names user 54321",
		"WARPHSM_SERVER_USER=no one":                       "there is no user",
	} {
		log, err := s.Try("env", "WARPHSM_LOG=stderr", variable, "pkcs11-tool", "--module", s.Library, "--list-slots")
		if wantText(t, log, cause); err == nil {
			t.Errorf("%s is accepted", variable)
		}
	}
	wantText(t, s.Run("env", "WARPHSM_SERVER= "+s.server.Address+"\r", "pkcs11-tool", "--module", s.Library, "--list-slots"), harness.Label)
}

// Ed25519 reads its message twice. A signature whose two readings differ gives the key away.
func TestChangingSharedMemoryDuringACallGivesOnlyAnotherCall(t *testing.T) {
	c := callerAt(serve(harness.Cheap(t), "").Home)
	_, key := c.generate(ck.ECEdwardsKeyPairGen, onCurve(1, 3, 101, 112))
	message := c.got(c.Session.Library.Alloc(256 << 10))
	sign := func() string {
		return string(c.got(c.Sign(ck.Call{Mechanism: ck.EdDSA}, key, make([]byte, 64), message)))
	}
	honest := map[string]int{sign(): 0}
	message[0] = 1
	honest[sign()] = 0

	stop := keepFlipping(message[:1])
	for range 100 {
		honest[sign()]++
	}
	if stop(); len(honest) != 2 {
		t.Errorf("two messages have %d signatures", len(honest))
	}
}

// keepFlipping changes a bit of every 32 bytes, over and over.
func keepFlipping(memory []byte) (stop func()) {
	var stopping atomic.Bool
	var flipper sync.WaitGroup
	flipper.Go(func() {
		for !stopping.Load() {
			for i := 0; i < len(memory); i += 32 {
				memory[i] ^= 1
			}
		}
	})
	return func() {
		stopping.Store(true)
		flipper.Wait()
	}
}

// The CPU does a sample of each launch again, and a card whose result differs is retired for all tenants.
func TestChangingSharedMemoryDuringABatchRetiresNoCard(t *testing.T) {
	c := callerAt(serve(backendHome(t, "gpu"), "").Home)
	_, key := c.pair(ck.SM2KeyPairGen)
	const items, rounds, stride = 64, 12, 1 << 10 // a smaller column would be copied by the client
	memory := c.got(c.Session.Library.Alloc(2 * items * stride))
	defer keepFlipping(memory)()
	for range rounds {
		c.Check(c.Session.Run(&client.Batch{
			Operation: "sm2-sign", Items: items, Keys: []ck.Handle{key},
			In:  []client.Column{{Data: memory[:items*stride], Width: 32, Stride: stride}},
			Out: []client.Column{client.Fixed(memory[items*stride:], 64)},
		}))
	}
	if faults, done := c.counter("gpu_faults"), c.counter("gpu_items"); faults != 0 || done < items*rounds {
		t.Errorf("the server counts %d faults and %d items", faults, done)
	}
}

// Two batches fill the alternate places of one buffer, and neither may undo the other's.
func TestLightBatchesLeaveTheGapsOfTheirOutputsAlone(t *testing.T) {
	c := callerAt(serve(harness.Cheap(t), "").Home)
	public, private := c.pair(ck.SM2KeyPairGen)
	const items = 3000
	digests, records := client.Fixed(bytes.Repeat(aDigest, items), 32), bytes.Repeat([]byte{0xee}, 130*items)
	var batches []*client.Batch
	for _, offset := range []int{0, 64} {
		out := client.Column{Data: records[offset:], Width: 64, Stride: 130}
		b := &client.Batch{Operation: "sm2-sign", Items: items, Keys: []ck.Handle{private}, In: []client.Column{digests}, Out: []client.Column{out}}
		pending, err := c.Submit(b)
		c.Check(err)
		defer pending.Done() // which lets go of its memory
		batches = append(batches, b)
	}
	other, point := c.another(), c.get(public, ck.ECPoint)
	c.Check(c.Close())
	for _, b := range batches {
		check := &client.Batch{Operation: "sm2-verify-public", Items: items, In: []client.Column{digests, b.Out[0], client.Shared(point[3:])}}
		if c.Check(other.Session.Run(check)); check.Failed() >= 0 {
			t.Errorf("signature %d is wrong", check.Failed())
		}
	}
	for i := range items {
		if gap := records[130*i+128:][:2]; gap[0] != 0xee || gap[1] != 0xee {
			t.Fatalf("the gap behind item %d is %x", i, gap)
		}
	}
}

// BenchmarkLightClient times SM2 signatures from separate processes, beside what bounds them.
func BenchmarkLightClient(b *testing.B) {
	h := harness.New(b)
	local := slices.Concat([]string{"WARPHSM_BACKEND=cpu", "WARPHSM_SERVER="}, []string{h.Compile("conformance/testdata/processes.c"), h.Library})
	s := serve(h, "memory_mib = 4096\n[quota]\nmemory_mib = 4096\n")
	s.Warphsm("keygen", "signer")
	light := []string{local[2], s.Library}
	for _, row := range []struct {
		name, load string
		program    []string
	}{
		{"echo", "echo 1 2", light}, {"local", "single 1 2", local}, {"single", "single 1 2", light}, {"single-64", "single 64 2", light},
		{"starting-the-gpu", "twin 8 2 1048576", light}, {"twin-8", "twin 8 2 1048576", light}, {"alloc-8", "alloc 8 2 262144", light},
	} {
		b.Run(row.name, func(b *testing.B) {
			report(b, s.Run("env", slices.Concat(row.program, strings.Fields(row.load))...), "items/s", "slowest-µs")
		})
	}
}
