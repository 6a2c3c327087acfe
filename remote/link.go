package remote

import (
	"context"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/internal/rescue"
	"github.com/warphsm/warphsm/server/certs"
	"github.com/warphsm/warphsm/server/wire"
)

// dialTimeout is how long a server has to shake hands and say hello, and to answer a ping.
const dialTimeout = 5 * time.Second

// A link is one stream to one server. Any number of goroutines have requests on it at once.
type link struct {
	server  Endpoint
	conn    *grpc.ClientConn
	ctx     context.Context
	cancel  context.CancelFunc
	outbox  *wire.Outbox
	workers sync.WaitGroup
	lost    atomic.Pointer[lostError]
	lastID  atomic.Uint64
	shown   *certs.Party // nil on a Unix socket
	welcome *wire.Welcome
	// limit comes from the server's welcome.
	limit  int
	extras extras
	load   atomic.Int64

	mu      sync.Mutex
	waiting map[uint64]chan<- delivery // nil once lost
	renewal *time.Timer
}

// A message is a request and its answer.
type message struct {
	request *wire.Request
	// data is the request's data, unless write makes its length bytes in place.
	data   []byte
	length int
	write  func(data []byte)
	// read gets the data of a successful answer, which is valid only until it returns.
	read  func(data wire.Pieces) error
	reply *wire.Reply
}

type delivery struct {
	reply *wire.Reply
	data  wire.Pieces
	frame mem.BufferSlice
}

// A lostError says that a link ended. A request that meets it may or may not have run.
type lostError struct {
	address wire.Address
	cause   *status.Status
	when    time.Time
}

func (e *lostError) Error() string { return fmt.Sprintf("server %v: %s", e.address, e.cause.Message()) }

func (e *lostError) Unwrap() error {
	if e.cause.Code() == codes.ResourceExhausted {
		return ck.DeviceMemory
	}
	return ck.DeviceError
}

// worthRetrying is false where the server ended the link over what the client sent.
func (e *lostError) worthRetrying() bool {
	code := e.cause.Code()
	return code != codes.ResourceExhausted && code != codes.InvalidArgument && code != codes.DeadlineExceeded
}

// dial opens a link. With another link's secret, it shares that link's views.
func dial(server Endpoint, secret []byte) (*link, error) {
	l := &link{server: server, outbox: wire.NewOutbox(), limit: math.MaxInt, waiting: map[uint64]chan<- delivery{}}
	var err error
	if !server.Unix() {
		if l.shown, err = server.TLS.Read(); err != nil {
			logging.Warn("certificate files are refused, and the last good ones stay", "error", err)
		}
	}
	if l.conn, err = NewConn(server); err != nil {
		return nil, err
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	defer time.AfterFunc(dialTimeout, func() { l.fail(fmt.Errorf("no answer in %v", dialTimeout)) }).Stop()
	stream, err := wire.NewHSMClient(l.conn).Connect(l.ctx)
	if err != nil {
		l.fail(err)
		return nil, l.lost.Load()
	}
	l.start(func() error { return l.send(stream) })
	l.start(func() error { return l.receive(stream) })
	hello := message{request: &wire.Request{Call: &wire.Request_Hello{Hello: &wire.Hello{Join: secret, WholeHandles: true}}}}
	if err := l.exchange(&hello); err != nil {
		l.fail(err)
		return nil, err
	}
	l.welcome = hello.reply.GetWelcome()
	l.limit = int(min(l.welcome.GetRequestLimit(), math.MaxInt32))
	return l, nil
}

// NewConn returns a gRPC connection to a server. It goes nowhere but to that address: no proxy, and
// no service discovery.
func NewConn(server Endpoint) (*grpc.ClientConn, error) {
	// On a Unix socket the kernel vouches for both ends.
	security, name := insecure.NewCredentials(), "localhost"
	if !server.Unix() {
		security, name = credentials.NewTLS(server.TLS.Last().TLS()), server.Place
	}
	return grpc.NewClient("passthrough:///server",
		grpc.WithAuthority(name),
		grpc.WithContextDialer(server.connect),
		grpc.WithTransportCredentials(corking{security}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		experimental.WithBufferPool(wire.Buffers),
		grpc.WithStaticStreamWindowSize(wire.Window),
		grpc.WithStaticConnWindowSize(wire.Window),
		grpc.WithReadBufferSize(0),
		grpc.WithWriteBufferSize(wire.WriteBuffer),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: wire.PingEvery, Timeout: dialTimeout}),
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
	)
}

// corking puts a cork below the credentials' TLS.
type corking struct {
	credentials.TransportCredentials
}

func (c corking) ClientHandshake(ctx context.Context, name string, socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	cork := &wire.Cork{Conn: socket}
	stream, info, err := c.TransportCredentials.ClientHandshake(ctx, name, cork)
	if err != nil {
		return nil, nil, err
	}
	return cork.Under(stream, wire.ClientFrames(), wire.Buffers), info, nil
}

// start runs a goroutine whose end, or panic, is the end of the link and not of the host program.
func (l *link) start(work func() error) {
	l.workers.Go(func() {
		if err := guarded(work); err != nil {
			l.fail(err)
		}
	})
}

// guarded turns a panic into an error, for work on a goroutine of our own.
func guarded(work func() error) (err error) {
	defer rescue.With(func(cause any) { err = fmt.Errorf("panic: %v", cause) })
	return work()
}

func (l *link) alive() bool { return l != nil && l.lost.Load() == nil }

// fail ends the link and its extra connections, and wakes whoever waits on them.
func (l *link) fail(cause error) {
	if !l.lost.CompareAndSwap(nil, &lostError{l.server.Address, status.Convert(cause), time.Now()}) {
		return
	}
	l.cancel()
	l.mu.Lock()
	waiting := l.waiting
	if l.waiting = nil; l.renewal != nil {
		l.renewal.Stop()
	}
	l.mu.Unlock()
	for _, waiter := range waiting {
		waiter <- delivery{}
	}
	l.closeExtras(cause)
	l.conn.Close()
}

// send leaves it to receive to find out why a stream broke.
func (l *link) send(stream grpc.ClientStream) error {
	for {
		select {
		case <-l.outbox.Ready:
			if l.outbox.Flush(stream.SendMsg) != nil {
				return nil
			}
		case <-l.ctx.Done():
			return nil
		}
	}
}

func (l *link) receive(stream grpc.ClientStream) (err error) {
	var entries []wire.Entry
	for err == nil {
		var frame mem.BufferSlice
		if err = stream.RecvMsg(&frame); err != nil {
			break
		}
		if entry, data, lone := wire.SplitLone(frame); lone {
			err = l.deliver(&entry, data, frame)
		} else {
			joined := mem.BufferSlice{frame.MaterializeToBuffer(wire.Buffers)}
			entries, err = wire.Split(entries[:0], joined[0].ReadOnlyData())
			for i := 0; i < len(entries) && err == nil; i++ {
				err = l.deliver(&entries[i], wire.Whole(entries[i].Data), joined)
			}
			clear(entries)
			joined.Free()
		}
		frame.Free()
	}
	return err
}

func (l *link) deliver(entry *wire.Entry, data wire.Pieces, frame mem.BufferSlice) error {
	reply := new(wire.Reply)
	if err := entry.Decode(reply); err != nil {
		return err
	}
	l.mu.Lock()
	waiter := l.waiting[reply.Id]
	delete(l.waiting, reply.Id)
	l.mu.Unlock()
	if waiter != nil {
		frame.Ref()
		waiter <- delivery{reply, data, frame}
	}
	return nil
}

var waiters = sync.Pool{New: func() any { return make(chan delivery, 1) }}

// exchange sends a request and waits for its answer. The caller's memory is copied before it sends
// and after it has the answer, so nothing can touch that memory once it returns.
func (l *link) exchange(m *message) error {
	m.request.Id = l.lastID.Add(1)
	entry, err := l.encode(m)
	if err != nil {
		return err
	}
	waiter := waiters.Get().(chan delivery)
	defer waiters.Put(waiter)
	l.mu.Lock()
	if l.waiting == nil {
		l.mu.Unlock()
		return l.lost.Load()
	}
	l.waiting[m.request.Id] = waiter
	l.mu.Unlock()
	l.outbox.Post(entry)
	answer := <-waiter
	if m.reply = answer.reply; m.reply == nil {
		return l.lost.Load()
	}
	defer answer.frame.Free()
	if err := m.reply.Err(); err != nil || m.read == nil {
		return err
	}
	return m.read(answer.data)
}

func (l *link) encode(m *message) (mem.Buffer, error) {
	length := len(m.data) + m.length
	size := wire.EntrySize(m.request, length)
	if size > l.limit {
		return nil, ck.DataLenRange.Errorf("the request has %d bytes, and the server's limit is %d", size, l.limit)
	}
	buffer := wire.Buffers.Get(size)
	data, err := wire.WriteEntry(*buffer, m.request, length)
	if err != nil {
		return nil, err
	}
	if m.write != nil {
		m.write(data)
		return mem.NewBuffer(buffer, wire.Buffers), nil
	}
	copy(data, m.data)
	return mem.NewBuffer(buffer, wiping{wire.Buffers}), nil
}

// wiping clears the requests that may hold a PIN or a key once they have left.
type wiping struct{ mem.BufferPool }

func (w wiping) Put(buffer *[]byte) {
	clear(*buffer)
	w.BufferPool.Put(buffer)
}
