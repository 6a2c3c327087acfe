package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
)

// requestOverhead is about what a request takes beyond its bytes, such as a goroutine.
const requestOverhead = 2 << 10

// A stream serves one call of Connect. One goroutine receives, one sends, and requests run apart
// from both, so that a slow request holds up no other.
type stream struct {
	*rpc
	client  *client
	outbox  *wire.Outbox
	running sync.WaitGroup
	// turns keeps one client from filling the scheduler with work for the processor.
	turns chan struct{}

	finishing sync.Once
	// parts counts the sender and the running of requests, for as long as each lasts.
	parts atomic.Int32

	// admitting is held while a frame is taken in, and leaving says that no more will be.
	admitting sync.Mutex
	leaving   bool
	// batches are those of the frame that is being taken in, and head begins the answer to each in turn.
	batches []*scheduled
	head    wire.Reply
}

// A request is one that was admitted, and has a place in its tenant's queue until it is finished.
type request struct {
	wire.Request
	stream *stream
	size   int
	start  time.Time
}

// Connect implements wire.HSMServer.
func (s service) Connect(messages grpc.BidiStreamingServer[wire.Requests, wire.Replies]) error {
	r := rpcOf(messages.Context())
	// Some clients send nothing before they have the headers.
	if err := cmp.Or(s.server.outage(), context.Cause(r.ctx), messages.SendHeader(nil)); err != nil {
		return err
	}
	st := &stream{rpc: r, outbox: wire.NewOutbox(), turns: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	r.update(func() { r.serving = true })
	st.parts.Store(2)
	defer st.partEnded()
	s.server.streams.Add(1)
	context.AfterFunc(r.ctx, st.finish)
	go st.receive(messages)
	err := st.send(messages)
	r.cancel(err)
	return err
}

func (st *stream) partEnded() {
	if st.parts.Add(-1) == 0 {
		st.outbox.Discard()
		st.update(func() { st.serving = false })
	}
}

// errFinished ends the stream of a client that has said all it had to, and has had its answers.
var errFinished = errors.New("the client is finished")

func (st *stream) send(messages grpc.ServerStream) error {
	draining := st.server.draining
	for {
		select {
		case <-st.outbox.Ready:
			if err := st.outbox.Flush(messages.SendMsg); err != nil {
				return err
			}
		case <-draining:
			draining = nil
			go st.leave(errDraining)
		case <-st.ctx.Done():
			err := st.outbox.Flush(messages.SendMsg)
			if cause := context.Cause(st.ctx); !errors.Is(cause, errFinished) {
				return cause
			}
			return err
		}
	}
}

// leave ends the stream when the requests that are running have been answered.
func (st *stream) leave(why error) {
	st.finish()
	st.cancel(why)
}

// finish takes no more requests, waits for those that are running, and ends the stream's client.
func (st *stream) finish() {
	st.finishing.Do(func() {
		st.admitting.Lock()
		st.leaving = true
		st.admitting.Unlock()
		st.running.Wait()
		if st.client != nil && st.client.owner == st.rpc {
			st.client.close()
		}
		st.partEnded()
		st.server.streams.Done()
	})
}

func (st *stream) receive(messages grpc.ServerStream) {
	var entries []wire.Entry
	var err error
	for err == nil {
		var frame mem.Buffer
		if err = messages.RecvMsg(&frame); err == nil {
			st.arrived(frame.Len())
			if entries, err = wire.Split(entries[:0], frame.ReadOnlyData()); err == nil {
				err = st.admitAll(entries, frame)
			}
			clear(entries)
			frame.Free()
		}
	}
	switch failure, fromGRPC := status.FromError(err); {
	case errors.Is(err, io.EOF):
		st.leave(errFinished)
	case !fromGRPC:
		st.refuse(refusedMalformed, codes.InvalidArgument, "malformed request: %v", err)
	case failure.Code() == codes.ResourceExhausted:
		st.refuse(refusedSize, failure.Code(), "%s", failure.Message())
	default:
		st.cancel(err)
	}
}

func (st *stream) admitAll(entries []wire.Entry, frame mem.Buffer) (err error) {
	st.admitting.Lock()
	defer st.admitting.Unlock()
	defer st.server.survive(&err)
	defer st.submitBatches()
	for i, now := 0, time.Now(); i < len(entries) && err == nil && !st.leaving && st.awaitRoom(); i++ {
		err = st.admit(&entries[i], frame, now)
	}
	return err
}

func (st *stream) submitBatches() {
	if len(st.batches) > 0 {
		st.server.merger.Submit(&st.client.caller, st.batches)
	}
	clear(st.batches)
	st.batches = st.batches[:0]
}

// admit starts a request, or refuses it at once. An error is one that ends the stream.
func (st *stream) admit(entry *wire.Entry, frame mem.Buffer, now time.Time) error {
	if err := entry.CheckParts(); err != nil {
		return err
	}
	r := &request{stream: st, size: entry.Size() + requestOverhead, start: now}
	if err := entry.Decode(&r.Request); err != nil {
		return err
	}
	bulk := r.GetBulk()
	if bulk == nil {
		defer entry.Wipe() // it may hold a PIN or a key
	}
	if err := st.greet(r.GetHello()); err != nil {
		return err
	}
	if r.tidies() {
		reply := &wire.Reply{}
		st.answer(r.Id, reply, r.serve(reply))
		return nil
	}
	if err := st.reserve(r, entry.Size()); err != nil {
		st.answer(r.Id, &wire.Reply{}, err)
		return nil
	}
	st.running.Add(1)
	if bulk != nil {
		r.startBatch(bulk, entry.Data, frame)
		return nil
	}
	r.Data = bytes.Clone(entry.Data)
	go r.run()
	return nil
}

// tidies reports whether the request is quick and takes nothing. Such a one runs at once, outside the
// quotas, because a logout must not fail for overload.
func (r *request) tidies() bool {
	return r.GetHello() != nil || r.GetLogout() != nil || r.GetEndSession() != nil || r.GetCloseView() != nil
}

// greet gives the stream its client: a new one, or the one that its first request asks to join.
func (st *stream) greet(hello *wire.Hello) (err error) {
	switch join := hello.GetJoin(); {
	case len(join) > 0 && st.client != nil:
		err = errors.New("only the first request of a stream can join another")
	case len(join) > 0:
		st.client, err = st.server.join(st.conn, string(join))
	case st.client == nil:
		st.client = st.server.newClient(st.rpc)
	}
	return err
}

func (st *stream) reserve(r *request, length int) error {
	t := st.tenant
	if length > st.client.requestLimit {
		return st.tooLarge("request", length)
	}
	if err := t.enqueue(); err != nil {
		return err
	}
	if !st.Take(r.size) {
		t.queue.add(-1)
		return t.noMemory()
	}
	return nil
}

func (st *stream) tooLarge(what string, length int) error {
	t := st.tenant
	t.meters.refuse(refusedSize)
	return ck.DataLenRange.Errorf("the %s has %d bytes, and the limit for tenant %s is %d", what, length, t.name, st.client.requestLimit)
}

func (t *tenant) noMemory() error {
	t.meters.refuse(refusedMemory)
	return ck.DeviceMemory.Errorf("the server is overloaded: it has no memory left for this client of tenant %s", t.name)
}

// run serves every kind of request but a Bulk.
func (r *request) run() {
	reply := &wire.Reply{}
	r.stream.turns <- struct{}{}
	err := r.serve(reply)
	<-r.stream.turns
	r.stream.answer(r.Id, reply, err)
	r.finish(r.stream.tenant.meters.calls, err)
}

// finish gives back the request's place, after its answer is posted.
func (r *request) finish(meter callMeter, err error) {
	st := r.stream
	meter.observe(time.Since(r.start), err)
	st.tenant.queue.add(-1)
	st.Give(r.size)
	st.running.Done()
}

var errOrphan = status.Error(codes.Unavailable, "the client's first stream has ended")

func (st *stream) answer(id uint64, reply *wire.Reply, err error) {
	if err != nil && st.client.orphaned() {
		st.cancel(errOrphan) // the error may only be an effect of that, so the client should ask again
		return
	}
	if code := ck.Code(err); code == ck.DeviceError || code == ck.GeneralError {
		if outage := st.server.storeHealth(); outage != nil {
			st.conn.end(outage) // another server may do better
			return
		}
		st.server.warn("request failed", "tenant", st.tenant.name, "client", st.conn.who(), "error", err)
	}
	data := reply.Data
	defer clear(data)
	reply.Id, reply.Data = id, nil
	reply.SetError(err)
	buffer, room, err := st.prepare(reply, len(data))
	if err == nil {
		copy(room, data)
		st.post(buffer)
	} else if st.ctx.Err() == nil {
		st.answer(id, &wire.Reply{}, err)
	}
}

// prepare encodes an answer, and returns the room in it for its data.
func (st *stream) prepare(reply *wire.Reply, dataLength int) (buffer *[]byte, data []byte, err error) {
	if buffer = st.Lend(wire.EntrySize(reply, dataLength)); buffer == nil {
		return nil, nil, st.tenant.noMemory()
	}
	if data, err = wire.WriteEntry(*buffer, reply, dataLength); err != nil {
		st.TakeBack(buffer)
	}
	return buffer, data, err
}

func (st *stream) post(buffer *[]byte) {
	st.posted()
	st.outbox.Post(mem.NewBuffer(buffer, st.rpc))
}

// survive, when deferred, turns a panic into the error of one request: other tenants depend on us.
func (s *Server) survive(err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = ck.GeneralError.Errorf("the server failed; see its log")
	}
}
