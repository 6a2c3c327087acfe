package tokens

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	kills     = flag.Int("kills", 40, "how often TestKilledAtRandom kills a process")
	smallDisk = flag.String("small-disk", "", "an empty folder on a file system that TestFullDisk may fill, instead of limiting the file's size")
)

var digest = make([]byte, 32)

// usePair signs and verifies with the two SM2 keys that have a label.
func usePair(s *client.Session, label string) error {
	public, err := s.FindKey(ck.ClassPublicKey, label)
	if err != nil {
		return err
	}
	private, err := s.FindKey(ck.ClassPrivateKey, label)
	if err != nil {
		return err
	}
	signature, err := s.Sign(ck.Call{Mechanism: ck.SM2}, private, nil, digest)
	if err != nil {
		return err
	}
	return s.Verify(ck.Call{Mechanism: ck.SM2}, public, digest, signature)
}

// checkChurn holds a token to what churn.c has printed. It returns how many pairs got CKR_OK, and
// how many more are there.
func checkChurn(h *harness.Home, s *client.Session, output string) (promised, more int) {
	h.T.Helper()
	all, err := s.Find()
	h.Check(err)
	pairs := map[string]bool{}
	for _, handle := range all {
		label, err := s.Attribute(handle, ck.Label)
		h.Check(err)
		if strings.HasPrefix(string(label), "churn") && !pairs[string(label)] {
			pairs[string(label)] = true
			h.Check(usePair(s, string(label)))
		}
	}
	for line := range strings.Lines(output) {
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "made":
			if promised++; !pairs[rest] {
				h.T.Errorf("%s is lost", rest)
			}
		case "gone":
			if handle, _ := strconv.Atoi(rest); slices.Contains(all, ck.Handle(handle)) {
				h.T.Errorf("key %s is back", rest)
			}
		}
	}
	readStore(h, []byte(harness.PIN)).trail()
	return promised, len(pairs) - promised
}

// runAndKill kills churn.c a while after it has printed some lines, and returns all that it printed.
func runAndKill(h *harness.Home, churn string, name, lines int, while time.Duration) string {
	command := h.Command(churn, h.Library, strconv.Itoa(name))
	pipe := harness.Must(command.StdoutPipe())
	command.Stderr = command.Stdout
	h.Check(command.Start())
	var output strings.Builder
	text := bufio.NewScanner(io.TeeReader(pipe, &output))
	for ; lines > 0 && text.Scan(); lines-- {
	}
	time.Sleep(while)
	h.Check(command.Process.Kill())
	for text.Scan() {
	}
	if err := command.Wait(); fmt.Sprint(err) != "signal: killed" || strings.Contains(output.String(), "failed") {
		h.T.Fatalf("process %d ended with %v:\n%s", name, err, &output)
	}
	return output.String()
}

func TestKilledAtRandom(t *testing.T) {
	h := newHome(t)
	churn, survivor, random := compile(h, "churn"), h.Client(), rand.New(rand.NewPCG(1, 2))
	var output strings.Builder
	for i := range *kills {
		output.WriteString(runAndKill(h, churn, i, 1+random.IntN(10), time.Duration(random.IntN(4000))*time.Microsecond))
		if i%2 == 0 { // otherwise the next victim is the first to meet what this one left
			h.Check(usePair(survivor, "sm2"))
		}
	}
	promised, more := checkChurn(h, survivor, output.String())
	if t.Logf("%d pairs got CKR_OK, and %d more were committed just before a kill", promised, more); promised == 0 {
		t.Error("no process got as far as a key")
	}
}

func TestFullDisk(t *testing.T) {
	h := newHome(t)
	limit := []string{strconv.Itoa(256 << 10)}
	if *smallDisk != "" {
		settle(h, *smallDisk)
		limit = nil
	}
	churn, output := compile(h, "churn"), ""
	for _, name := range []string{"first", "second", "third"} {
		output += h.Run(churn, append([]string{h.Library, name}, limit...)...)
		if !strings.HasSuffix(output, fmt.Sprintf("failed %#x\n", uint64(ck.DeviceMemory))) {
			t.Fatal(output)
		}
	}
	if promised, more := checkChurn(h, h.Client(), output); promised == 0 || more > 0 {
		t.Errorf("%d pairs got CKR_OK, and %d that were refused are there", promised, more)
	}
}
