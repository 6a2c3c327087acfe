package rsa

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/rsa/primitive"
	"github.com/warphsm/warphsm/mechanisms/sha"
	"github.com/warphsm/warphsm/mechanisms/stream"
	"github.com/warphsm/warphsm/scheduler"
)

// A size is the bytes of a modulus that has batches, with the number of its first operation.
type size struct {
	bytes int
	first uint32
}

func addBatches(m *mechanisms.Mechanism) {
	for _, s := range []size{{256, 0xa00}, {384, 0xa10}, {512, 0xa20}} {
		plain := func(h *mechanisms.Hash) func([]byte) (encoding, error) {
			p := newPKCS1(h)
			return func([]byte) (encoding, error) { return p, nil }
		}
		switch m.ID {
		case ck.RSAPKCS:
			s.addSignatures(m, 0, "", nil, plain(nil))
			s.addDecryption(m, 6, "", func([]byte) (opener, error) { return implicit{}, nil })
		case ck.SHA256RSAPKCS:
			s.addSignatures(m, 2, "sha256-", sha.SHA256, plain(sha.SHA256))
		case ck.SHA256RSAPKCSPSS:
			s.addSignatures(m, 4, "sha256-pss-", sha.SHA256, func(param []byte) (encoding, error) { return parsePSS(8*s.bytes, param, sha.SHA256) })
		case ck.RSAPKCSOAEP:
			s.addDecryption(m, 7, "oaep-", func(param []byte) (opener, error) { return parseOAEP(param) })
		}
	}
}

// describe begins an operation whose work depends on what parse makes of the parameter.
func describe[T any](s size, m *mechanisms.Mechanism, offset uint32, name string, parse func([]byte) (T, error), work func(T, *mechanisms.Batch) passes) *mechanisms.BatchOperation {
	b := &mechanisms.BatchOperation{ID: s.first + offset, Name: fmt.Sprintf("rsa%d-%s", 8*s.bytes, name), Suits: s.suits}
	if m.Param != nil {
		b.Param = func(param []byte) error {
			_, err := parse(param)
			return err
		}
	}
	b.Run = func(call *mechanisms.Batch) error {
		parsed, err := parse(call.Param)
		if err != nil {
			return err
		}
		return work(parsed, call).run(call, s.bytes, b.Use != mechanisms.Verify)
	}
	return b
}

// suits refuses a modulus of just one bit in its first byte, for which PSS has a shorter block.
func (s size) suits(key *mechanisms.Key) error {
	if k := keyOf(key); k.Size() != s.bytes || k.N[0] == 1 {
		return ck.KeySizeRange.Errorf("this batch takes RSA keys of %d bits, not of %d", 8*s.bytes, k.bits())
	}
	return nil
}

func (s size) addSignatures(m *mechanisms.Mechanism, offset uint32, name string, h *mechanisms.Hash, parse func([]byte) (encoding, error)) {
	// withDigest calls use with the digest of item i, if the encoding can take it.
	withDigest := func(e encoding, call *mechanisms.Batch, i int, use func(k *parsedKey, digest []byte) batch.Status) batch.Status {
		k, digest := keyOf(call.Key(i)), call.In[0].At(i)
		if h != nil {
			d := h.Start()
			defer d.End()
			digest = d.Sum(digest)
		}
		if e.admit(k, digest) != nil {
			return batch.Malformed
		}
		return use(k, digest)
	}
	sign := describe(s, m, offset, name+"sign", parse, func(e encoding, call *mechanisms.Batch) passes {
		return passes{before: func(i int, block []byte) batch.Status {
			return withDigest(e, call, i, func(k *parsedKey, digest []byte) batch.Status {
				e.encode(k, block, digest)
				return batch.OK
			})
		}, after: func(i int, result []byte) batch.Status {
			copy(call.Out[0].At(i), result)
			return batch.OK
		}}
	})
	verify := describe(s, m, offset+1, name+"verify", parse, func(e encoding, call *mechanisms.Batch) passes {
		return passes{before: copyOf(&call.In[1]), after: func(i int, block []byte) batch.Status {
			return withDigest(e, call, i, func(k *parsedKey, digest []byte) batch.Status { return verdict(e.matches(k, block, digest)) })
		}}
	})
	signature := mechanisms.Field{Name: "signature", Width: s.bytes}
	sign.Use, sign.In, sign.Out = mechanisms.Sign, []mechanisms.Field{mechanisms.MessageField}, []mechanisms.Field{signature}
	verify.Use, verify.In = mechanisms.Verify, []mechanisms.Field{mechanisms.MessageField, signature}
	m.Twins = append(m.Twins, &mechanisms.Twin{Framing: stream.Prefixed, Make: sign, Check: verify, Malformed: ck.DataLenRange})
}

// An opener finds the message in a decrypted block.
type opener interface {
	open(k *parsedKey, block, ciphertext []byte) (message []byte, ok bool)
}

type implicit struct{}

func (implicit) open(k *parsedKey, block, ciphertext []byte) ([]byte, bool) {
	return rejectImplicitly(k, block, ciphertext).bytes(), true
}

func (s size) addDecryption(m *mechanisms.Mechanism, offset uint32, name string, parse func([]byte) (opener, error)) {
	b := describe(s, m, offset, name+"decrypt", parse, func(o opener, call *mechanisms.Batch) passes {
		ciphertexts := &call.In[0]
		return passes{before: copyOf(ciphertexts), after: func(i int, block []byte) batch.Status {
			message, ok := o.open(keyOf(call.Key(i)), block, ciphertexts.At(i))
			clear(call.Out[0].At(i)[copy(call.Out[0].At(i), message):])
			binary.LittleEndian.PutUint32(call.Out[1].At(i), uint32(len(message)))
			return verdict(ok)
		}}
	})
	b.Use, b.In = mechanisms.Decrypt, []mechanisms.Field{{Name: "ciphertext", Width: s.bytes}}
	b.Out = []mechanisms.Field{{Name: "message", Width: s.bytes}, {Name: "length", Width: 4}}
	m.Batches = append(m.Batches, b)
}

func verdict(ok bool) batch.Status {
	if ok {
		return batch.OK
	}
	return batch.Rejected
}

func copyOf(column *batch.Column) func(int, []byte) batch.Status {
	return func(i int, block []byte) batch.Status {
		copy(block, column.At(i))
		return batch.OK
	}
}

// passes is what the cores do for each item before and after a primitive.
type passes struct {
	before, after func(i int, block []byte) batch.Status
}

// spanBytes bounds each column of blocks that a batch holds. Three spans are under way at a time, so
// that the cores' passes over one overlap the card's work on the others.
const spanBytes = 16 << 20

func (p passes) run(call *mechanisms.Batch, size int, private bool) error {
	keys := make([]*primitive.Key, len(call.Keys))
	for i, key := range call.Keys {
		keys[i] = keyOf(key).Key
	}
	span := spanBytes / size
	return scheduler.RunAll(func(run gpu.Runner) error {
		var next atomic.Int64
		var failure atomic.Pointer[error]
		scheduler.Together(min(3, 1+(call.Items-1)/span), func() {
			for first := int(next.Add(1)-1) * span; first < call.Items; first = int(next.Add(1)-1) * span {
				job := &primitive.Job{Private: private, Items: min(span, call.Items-first), Keys: keys}
				if err := p.runSpan(call, first, job, run); err != nil {
					failure.Store(&err)
					return
				}
			}
		})
		if err := failure.Load(); err != nil {
			return *err
		}
		return nil
	})
}

func (p passes) runSpan(call *mechanisms.Batch, first int, job *primitive.Job, run gpu.Runner) error {
	const grain = 256
	var room stream.Spool
	defer room.Free()
	size, status := len(job.Keys[0].N), call.Status[first:]
	memory, err := room.Grow(job.Items * (2*size + 1))
	if err != nil {
		return err
	}
	job.In, job.Out = batch.Fixed(memory[:job.Items*size], size), batch.Fixed(memory[job.Items*size:][:job.Items*size], size)
	if job.Private {
		job.Status = memory[2*job.Items*size:]
		defer clear(job.Out.Data)
	}
	if call.KeyIndex != nil {
		job.KeyIndex = call.KeyIndex[first:][:job.Items]
	}
	scheduler.Parallel(job.Items, grain, func(from, to int) {
		for i := from; i < to; i++ {
			if status[i] = p.before(first+i, job.In.At(i)); status[i] == batch.OK && !keyOf(call.Key(first+i)).Fits(job.In.At(i)) {
				status[i] = batch.Malformed
			}
			if status[i] != batch.OK {
				clear(job.In.At(i))
			}
		}
	})
	if err := job.Run(run); err != nil {
		return err
	}
	scheduler.Parallel(job.Items, grain, func(from, to int) {
		for i := from; i < to; i++ {
			if status[i] == batch.OK && job.Private {
				status[i] = job.Status[i]
			}
			if status[i] == batch.OK {
				status[i] = p.after(first+i, job.Out.At(i))
			}
			for c := 0; status[i] != batch.OK && c < len(call.Out); c++ {
				clear(call.Out[c].At(first + i))
			}
		}
	})
	return nil
}
