package bench

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/warphsm/warphsm/internal/batch"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

// A Way is an interface through which a batch reaches the library.
type Way string

// The ways.
const (
	Best   Way = "best"   // Calls for one item, or else the first of Twin and Vendor that there is
	Calls  Way = "calls"  // a standard call for each item
	Twin   Way = "twin"   // the batch twin, in one call
	Stream Way = "stream" // the batch twin, in updates of 1 MiB
	Vendor Way = "vendor" // the vendor interface, on the caller's memory
	Shared Way = "shared" // the vendor interface, on buffers shared with the GPU worker
)

const updateSize = 1 << 20

func (t *Target) wayFor(cell Cell) (Way, error) {
	w := cell.Workload
	twin, vendor := t.vendor && w.Mechanism != 0 && t.has(w.Mechanism.Twin()), t.vendor && w.Operation != ""
	offered := map[Way]bool{Calls: t.has(w.Mechanism), Twin: twin, Stream: twin, Vendor: vendor, Shared: vendor}
	wanted := []Way{cell.Way}
	if cell.Way == Best {
		if wanted = []Way{Calls, Twin, Vendor}; cell.Items > 1 {
			wanted = wanted[1:]
		}
	}
	if i := slices.IndexFunc(wanted, func(way Way) bool { return offered[way] }); i >= 0 {
		return wanted[i], nil
	}
	return "", ErrUnsupported
}

// A caller sends one sample.
type caller struct {
	*Sample
	workload *Workload
	session  *client.Session
	call     func() error
	buffers  [][]byte
}

func (t *Target) newCaller(session *client.Session, cell Cell, way Way) (*caller, error) {
	s, err := cell.Workload.Sample(t, cell.Items, cell.Length)
	if err != nil {
		return nil, fmt.Errorf("cannot prepare %s: %w", cell.Workload.Name, err)
	}
	c := callerOf(session, cell.Workload, s, way)
	if way == Shared {
		if err := c.share(); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func callerOf(session *client.Session, w *Workload, s *Sample, way Way) *caller {
	c := &caller{Sample: s, workload: w, session: session}
	s.Operation = w.Operation
	switch way {
	case Calls:
		c.call = c.eachItem
	case Twin, Stream:
		c.call = c.twin(way == Stream)
	default:
		c.call = func() error { return c.session.Run(&s.Batch) }
	}
	return c
}

func (c *caller) close() {
	for _, buffer := range c.buffers {
		_ = c.session.Library.Free(buffer)
	}
}

// share moves the columns to shared buffers.
func (c *caller) share() error {
	allocate := func(size int) ([]byte, error) {
		buffer, err := c.session.Library.Alloc(max(size, 1))
		if err != nil {
			return nil, err
		}
		c.buffers = append(c.buffers, buffer)
		return buffer[:size], nil
	}
	for i := range c.In {
		buffer, err := allocate(len(c.In[i].Data))
		if err != nil {
			return err
		}
		c.In[i].Data = append(buffer[:0], c.In[i].Data...)
	}
	return c.session.Library.LayOut(&c.Batch, allocate)
}

func (c *caller) begin(m ck.Mechanism) error {
	arguments := []any{ck.Call{Mechanism: m, Param: c.MechanismParam}}
	if len(c.Keys) > 0 {
		arguments = append(arguments, c.Keys[0])
	}
	return c.session.Call(c.workload.Function+"Init", arguments...)
}

// eachItem learns the outputs' length from the first.
func (c *caller) eachItem() error {
	for i := range c.Items {
		var room []byte
		if c.Out != nil {
			room = c.Out[0].At(i)
		}
		out, err := c.single(room, i)
		if err != nil {
			return err
		} else if c.Out == nil && out != nil {
			c.Out = []client.Column{client.Fixed(append(out, make([]byte, (c.Items-1)*len(out))...), len(out))}
		}
	}
	return nil
}

func (c *caller) single(out []byte, i int) ([]byte, error) {
	call, in := ck.Call{Mechanism: c.workload.Mechanism, Param: c.MechanismParam}, c.In[c.Message].At(i)
	switch c.workload.Function {
	case "C_Sign":
		return c.session.Sign(call, c.Keys[0], out, in)
	case "C_Encrypt":
		return c.session.Encrypt(call, c.Keys[0], out, in)
	case "C_Decrypt":
		return c.session.Decrypt(call, c.Keys[0], out, in)
	case "C_Digest":
		return c.session.Digest(call, out, in)
	}
	return nil, c.session.Verify(call, c.Keys[0], in, c.Signatures.At(i))
}

func (c *caller) twin(inParts bool) func() error {
	stream := c.In[c.Message].Data
	if c.workload.Length > 0 {
		stream = Prefixed(&c.In[c.Message], c.Items)
	}
	var out []byte
	return func() (err error) {
		name, last := c.workload.Function, []any{stream}
		if err := c.begin(c.workload.Mechanism.Twin()); err != nil {
			return err
		}
		if inParts {
			for part := range slices.Chunk(stream, updateSize) {
				if err := c.session.Call(name+"Update", part); err != nil {
					return err
				}
			}
			name, last = name+"Final", nil
		}
		if c.Signatures != nil {
			return c.session.Call(name, append(last, c.Signatures.Data)...)
		}
		out, err = c.session.Output(name, out, last...)
		c.Out = append(c.Out[:0], client.Fixed(out, len(out)/c.Items))
		return err
	}
}

// Prefixed returns the stream of a twin that takes messages.
func Prefixed(messages *client.Column, items int) []byte {
	stream := make([]byte, 0, 4*items+batch.PackedSize(messages, items))
	for i := range items {
		stream = append(binary.LittleEndian.AppendUint32(stream, uint32(len(messages.At(i)))), messages.At(i)...)
	}
	return stream
}
