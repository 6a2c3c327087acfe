package tokens

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

var rounds = flag.Int("rounds", 3, "the pairs that each thread makes in TestEightProcessesOfEightThreads")

func TestEightProcessesOfEightThreads(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	before := readStore(h, []byte(harness.PIN))
	// The race detector prints its findings.
	if output := h.Run(compile(h, "share"), h.Library, strconv.Itoa(*rounds)); output != "" {
		t.Fatal(output)
	}
	after := readStore(h, []byte(harness.PIN))
	signatures := after.signatures() - before.signatures()
	if want := 2 * 64 * *rounds; signatures != want || len(after.keys()) != len(before.keys()) {
		t.Errorf("the trail counts %d of %d signatures, and %d keys became %d", signatures, want, len(before.keys()), len(after.keys()))
	}
}

func TestUsesAreLoggedWithoutFinalize(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	before := readStore(h, []byte(harness.PIN)).signatures()
	h.Run(compile(h, "brief"), h.Library)
	if counted := readStore(h, []byte(harness.PIN)).signatures() - before; counted != 3 {
		t.Errorf("%d of 3 signatures are counted", counted)
	}
}

// stopAtTheToken stops a process that changes the token, at a moment when it holds it.
func stopAtTheToken(h *harness.Home, process *os.Process) {
	lock, err := os.Open(strings.TrimSuffix(h.StorePath(), "db") + "lock")
	h.Check(err)
	defer lock.Close()
	h.Await("the process to be stopped inside a transaction", func() bool {
		h.Check(process.Signal(unix.SIGSTOP))
		h.Check(failure(unix.Wait4(process.Pid, nil, unix.WUNTRACED, nil)))
		holder := unix.Flock_t{Type: unix.F_WRLCK, Len: 1}
		if h.Check(unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &holder)); int(holder.Pid) == process.Pid {
			return true
		}
		h.Check(process.Signal(unix.SIGCONT))
		return false
	})
}

func TestAStoppedWriterStopsNoSigning(t *testing.T) {
	h := newHome(t)
	h.Env = append(h.Env, "WARPHSM_LOG="+h.Path("errors"))
	s, writer := h.Client(), h.Start(compile(h, "churn"), h.Library, "stopped")
	defer writer.Kill() //nolint:errcheck // it may be stopped, and then no other signal ends it
	h.Check(usePair(s, "sm2"))
	for range 5 {
		h.Check(writer.Signal(unix.SIGCONT))
		stopAtTheToken(h, writer)
		h.Check(usePair(s, "sm2"))
	}
	expect(t, ck.DeviceError, failure(s.GenerateKey(ck.SM4KeyGen, ck.Token.Bool(true))))
	if log := string(h.Read("errors")); !strings.Contains(log, fmt.Sprintf("held by process %d", writer.Pid)) {
		t.Errorf("the log does not name the holder:\n%s", log)
	}
	h.Check(writer.Signal(unix.SIGCONT))
	h.Check(failure(s.GenerateKey(ck.SM4KeyGen, ck.Token.Bool(true))))
}
