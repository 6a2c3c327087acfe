package wire

import (
	"bytes"
	"net"
	"testing"

	"golang.org/x/net/http2"
	"pgregory.net/rapid"
)

type recorder struct {
	net.Conn
	sent bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) { return r.sent.Write(p) }

// A fickleLender refuses at random.
type fickleLender struct {
	t    *rapid.T
	lent int
}

func (l *fickleLender) Lend(length int) *[]byte {
	if rapid.IntRange(0, 3).Draw(l.t, "luck") == 0 {
		return nil
	}
	l.lent++
	return Buffers.Get(length)
}

func (l *fickleLender) TakeBack(*[]byte) { l.lent-- }

func TestACorkHoldsNothingOnceAFrameIsWhole(t *testing.T) {
	heldBack := false
	rapid.Check(t, func(t *rapid.T) {
		stream, ends := bytes.NewBufferString(http2.ClientPreface), map[int]bool{}
		framer := http2.NewFramer(stream, nil)
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 700, 16384, 100_000}), 1, 20).Draw(t, "frames") {
			if err := framer.WriteData(1, false, bytes.Repeat([]byte{byte(i)}, size)); err != nil {
				t.Fatal(err)
			}
			ends[stream.Len()] = true
		}
		socket, memory, all := &recorder{}, &fickleLender{t: t}, stream.Bytes()
		cork := &Cork{Conn: socket}
		conn := cork.Under(cork, ClientFrames(), memory)
		for at := 0; at < len(all); {
			part := all[at:min(len(all), at+rapid.SampledFrom([]int{3, 9, 709, 16384, 16393}).Draw(t, "write"))]
			n, err := conn.Write(part)
			at += n
			held := at - socket.sent.Len()
			if err != nil || n != len(part) || held > corkSize || ends[at] && (held > 0 || memory.lent > 0) {
				t.Fatalf("at byte %d it holds %d in %d buffers: %v", at, held, memory.lent, err)
			}
			heldBack = heldBack || held > WriteBuffer
		}
		if !bytes.Equal(socket.sent.Bytes(), all) {
			t.Fatal("the bytes changed")
		}
	})
	if !heldBack {
		t.Fatal("no writes were joined")
	}
}
