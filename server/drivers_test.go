package server

import (
	"cmp"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	lib "github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/remote"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// A testBed is a running server, and the clients that stay with it from one load to the next.
type testBed struct {
	*site
	stock   stock
	address string
	pid     int
	warm    map[string]bool

	users          []user
	library        *lib.Library
	libraryIsLocal bool
}

// A driver sends calls, and sends call i again after each answer for as long as again(i) says so.
type driver func(calls []*token.Batch, again func(i int) bool) error

func inTurn(send func(*token.Batch) error) driver {
	return func(calls []*token.Batch, again func(int) bool) error {
		for {
			if err := send(calls[0]); err != nil || !again(0) {
				return err
			}
		}
	}
}

func (s *testBed) drivers(l load) (drivers []driver) {
	switch l.way {
	case viaPipeline:
		for range l.clients {
			drivers = append(drivers, s.pipeline().drive)
		}
	case viaClients:
		s.connectUsers(l)
		for i := range l.clients * l.depth {
			drivers = append(drivers, inTurn(s.users[i%l.clients].RunBatch))
		}
	case viaTickets:
		for range l.clients {
			drivers = append(drivers, byTicket(s.librarySession(l), l.operation))
		}
	default:
		for range l.depth {
			session := s.librarySession(l)
			drivers = append(drivers, inTurn(func(c *token.Batch) error { return session.Run(libraryBatch(l.operation, c)) }))
		}
	}
	return drivers
}

func (s *testBed) connectUsers(l load) {
	arrive := s.login
	if s.stock[l.operation].keys == nil {
		arrive = s.visit
	}
	var next atomic.Int64
	next.Store(int64(len(s.users)))
	s.users = append(s.users, make([]user, max(0, l.clients-len(s.users)))...)
	inParallel(s.t, 128, func(int) error {
		for i := next.Add(1) - 1; int(i) < len(s.users); i = next.Add(1) - 1 {
			s.users[i] = arrive(DefaultTenant, s.address)
		}
		return nil
	})
}

func (s *testBed) librarySession(l load) *lib.Session {
	if local := l.way == viaLocal; s.library == nil || s.libraryIsLocal != local {
		if s.library != nil {
			check(s.t, s.library.Close())
		}
		s.t.Setenv("WARPHSM_HOME", s.dir)
		s.t.Setenv("WARPHSM_TLS", s.certificate(DefaultTenant))
		s.t.Setenv("WARPHSM_SERVER", map[bool]string{false: s.address}[local])
		library, err := lib.Open(harness.Built(s.t, "libwarphsm.so"))
		check(s.t, err)
		s.t.Cleanup(func() { library.Close() })
		s.library, s.libraryIsLocal = library, local
	}
	session, err := s.library.Login(DefaultTenant, string(userPIN))
	check(s.t, err)
	return session
}

func libraryBatch(operation string, c *token.Batch) *lib.Batch {
	keys := wire.Map(c.Keys, token.Number)
	return &lib.Batch{Operation: operation, Items: c.Items, Keys: keys, Param: c.Param, In: c.In, Out: c.Out, Status: c.Status}
}

// byTicket collects its calls in the order in which it submitted them.
func byTicket(session *lib.Session, operation string) driver {
	return func(calls []*token.Batch, again func(int) bool) (err error) {
		pending, open := make([]*lib.Pending, len(calls)), len(calls)
		for i := 0; i < len(calls) && err == nil; i++ {
			pending[i], err = session.Submit(libraryBatch(operation, calls[i]))
		}
		for i := 0; open > 0 && err == nil; i = (i + 1) % len(calls) {
			if pending[i] == nil {
				continue
			}
			if err = pending[i].Wait(); err == nil && again(i) {
				pending[i], err = session.Submit(libraryBatch(operation, calls[i]))
			} else {
				pending[i], open = nil, open-1
			}
		}
		return err
	}
}

// A pipeline is a client that takes few cores from the server that shares its machine.
type pipeline struct {
	grpc.ClientStream
	outbox *wire.Outbox
}

func (s *testBed) pipeline() pipeline {
	conn, err := remote.NewConn(remote.Endpoint{Address: wire.Address{Network: "tcp", Place: s.address}, TLS: s.folder(s.certificate(DefaultTenant))})
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	stream := openStub(s.t.Context(), s.t, conn)
	stream.must(s.t, loginRequest())
	return pipeline{stream, wire.NewOutbox()}
}

func (p pipeline) drive(calls []*token.Batch, again func(int) bool) (err error) {
	operation, length := wire.NewBulk(calls[0])
	request, open := &wire.Request{Call: &wire.Request_Bulk{Bulk: operation}}, 0
	post := func(i int) error {
		request.Id, open = uint64(i), open+1
		buffer := wire.Buffers.Get(wire.EntrySize(request, length))
		data, err := wire.WriteEntry(*buffer, request, length)
		wire.WriteBulk(data, calls[i])
		p.outbox.Post(mem.NewBuffer(buffer, wire.Buffers))
		return err
	}
	for i := range calls {
		err = cmp.Or(err, post(i))
	}
	for err == nil && open > 0 {
		err = p.exchange(calls, func(i int) error {
			if open--; again(i) {
				return post(i)
			}
			return nil
		})
	}
	return err
}

// exchange sends what is posted, and takes in one frame of answers.
func (p pipeline) exchange(calls []*token.Batch, answered func(i int) error) error {
	var frame mem.Buffer
	if err := cmp.Or(p.outbox.Flush(p.SendMsg), p.RecvMsg(&frame)); err != nil {
		return err
	}
	defer frame.Free()
	entries, err := wire.Split(nil, frame.ReadOnlyData())
	for e := 0; e < len(entries) && err == nil; e++ {
		var reply wire.Reply
		if err = cmp.Or(entries[e].Decode(&reply), reply.Err()); err == nil {
			call, data := calls[reply.Id], wire.Whole(entries[e].Data)
			data.Unpack(&call.Out[0], call.Items)
			data.Fill(call.Status)
			err = answered(int(reply.Id))
		}
	}
	return err
}
