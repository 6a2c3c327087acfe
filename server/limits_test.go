package server

import (
	"bytes"
	"errors"
	"net"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// batchRequestFor encodes a call as our client would, for a test to spoil.
func batchRequestFor(call *token.Batch) *wire.Request {
	operation, length := wire.NewBulk(call)
	request := &wire.Request{Call: &wire.Request_Bulk{Bulk: operation}, Data: make([]byte, length)}
	wire.WriteBulk(request.Data, call)
	return request
}

func (r *running) awaitNothingHeld(t *testing.T) {
	t.Helper()
	await(t, "all memory to be given back", func() bool {
		return r.memory.used.Load() == 0 && r.tenant("alice").queue.used.Load() == 0
	})
}

func TestOversizedAndCutOffRequestsAreRefused(t *testing.T) {
	site, server, alice := serveAlice(t, Config{Quota: Quota{RequestKiB: 64}})
	key := alice.generate("key")

	raw := site.stub("alice", server.address)
	for words, spoil := range map[string]func(*wire.Request){
		"the limit for tenant alice is 65536": func(r *wire.Request) { r.Data = make([]byte, 80<<10) },
		"is cut off":                          func(r *wire.Request) { r.Data = r.Data[:95] },
		"1 bytes after its 3 items":           func(r *wire.Request) { r.Data = append(r.Data, 0) },
		"the answer has 4294967295 bytes":     func(r *wire.Request) { r.GetBulk().Items = 1<<32 - 1 },
		"the answer has 130000 bytes":         func(r *wire.Request) { r.GetBulk().Items, r.Data = 2000, make([]byte, 64000) },
		"the batch has 96000 bytes": func(r *wire.Request) {
			r.GetBulk().Items, r.GetBulk().Columns[0].Layout, r.Data = 3000, wire.Column_SHARED, r.Data[:32]
		},
	} {
		request := batchRequestFor(signCall(t, 3, key.private))
		spoil(request)
		wantError(t, failure(raw.ask(request)), ck.DataLenRange, words)
	}
	wantError(t, failure(raw.ask(&wire.Request{})), ck.FunctionNotSupported, "does not know")
	_, err := raw.ask(&wire.Request{Call: &wire.Request_Find{Find: &wire.Object{Template: wire.NewTemplate(make(ck.Template, 5000))}}})
	wantStatus(t, err, codes.InvalidArgument, "4096 attributes")

	wantStatus(t, site.dribble("alice", server.address, 1<<30).verdict(), codes.ResourceExhausted, "larger than max")
	cutOff := site.dribble("alice", server.address, 1000)
	check(t, cutOff.WriteData(1, true, make([]byte, 10)))
	wantStatus(t, cutOff.verdict(), codes.Internal, "unexpected EOF")
	garbled := site.dribble("alice", server.address, 10)
	check(t, garbled.WriteData(1, false, bytes.Repeat([]byte{0xff}, 10)))
	wantStatus(t, garbled.verdict(), codes.InvalidArgument, "malformed request")

	// Our own client cuts what it can to the limit, and refuses the rest without asking.
	check(t, alice.signBatch(key, 2000))
	wantError(t, failure(alice.Create(readWrite, dataObject(1<<20))), ck.DataLenRange, "the server's limit is 65536")
	check(t, alice.sign(key))
	server.awaitNothingHeld(t)
}

func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	site, server, alice := serveAlice(t, Config{Timeout: 1.5})
	key := alice.generate("key")
	read := alice.largeRead()

	silent, err := net.Dial("tcp", server.address)
	check(t, err)
	defer silent.Close()
	stalled := site.dribble("alice", server.address, 1<<20)
	stalled.feed(500 << 10)
	deaf := site.stub("alice", server.address)
	for range 20 {
		check(t, deaf.Send(read))
	}
	check(t, alice.signBatch(key, 100))

	wantStatus(t, stalled.verdict(), codes.DeadlineExceeded, "longer than 1.5s to arrive")
	await(t, "all but the good client to be gone", func() bool { return server.connections.used.Load() == 1 })
	server.awaitNothingHeld(t)
	if _, loggedIn := alice.User(); !loggedIn || !bytes.Contains([]byte(server.logged.String()), []byte("left an answer unread")) {
		t.Fatalf("the idle client lost its login, or the deaf one was not named")
	}
}

func TestHalfSentRequestsStayUnderTheCapAndHoldUpNoOne(t *testing.T) {
	site, server, alice := serveAlice(t, Config{MemoryMiB: 16, Timeout: 60, Quota: Quota{MemoryMiB: 8}})
	bob := site.login("bob", server.address)
	aliceKey, bobKey := alice.generate("key"), bob.generate("key")

	// Each stops 1 MiB into its request. After eight, the tenant's memory is gone.
	memory := &server.tenant("alice").memory
	var hogs []dribbler
	for i := range 8 {
		hogs = append(hogs, site.dribble("alice", server.address, 8<<20))
		hogs[i].feed(1<<20 + allowance - 16<<10)
	}
	await(t, "the hogs' bytes", func() bool { return memory.used.Load() >= 8<<20-8*16<<10 })
	for range 4 {
		late := site.dribble("alice", server.address, 8<<20)
		go late.feed(3 << 20)
		wantStatus(t, late.verdict(), codes.ResourceExhausted, "no memory left")
		if used := memory.used.Load(); used > 8<<20 {
			t.Fatalf("the tenant holds %d bytes", used)
		}
	}
	check(t, alice.signBatch(aliceKey, 22))
	check(t, bob.signBatch(bobKey, 3000))
	for _, hog := range hogs {
		hog.conn.Close()
	}
	server.awaitNothingHeld(t)
}

func TestWhatAClientKeepsOnTheServerCountsAsMemory(t *testing.T) {
	_, server, alice := serveAlice(t, Config{Quota: Quota{MemoryMiB: 4}})
	key, part := alice.generate("key"), make([]byte, 50<<10)

	op := alice.NewOperation()
	check(t, op.Begin(mechanisms.Encrypt, ck.Call{Mechanism: ck.SM2Encrypt}, key.public))
	wantError(t, until(100, func() error { return failure(op.Update(nil, part)) }), ck.DeviceMemory, "no memory left")
	op.Close()

	err := until(100, func() error { return failure(alice.Create(readWrite, dataObject(len(part)))) })
	wantError(t, err, ck.DeviceMemory, "no memory left")
	check(t, alice.EndSession(readWrite.ID))
	server.awaitNothingHeld(t)
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	site, server, alice := serveAlice(t, Config{Tenants: map[string]Tenant{"alice": {Quota: Quota{Queue: 2}}, "bob": {}}})
	bob := site.login("bob", server.address)
	aliceKey, bobKey := alice.generate("key"), bob.generate("key")
	waiting := []user{site.visit("alice", server.address), site.visit("alice", server.address)}

	// Two logins wait behind a PIN check that does not end.
	tenant := server.tenant("alice")
	tenant.pins.Lock()
	go func() {
		defer tenant.pins.Unlock()
		await(t, "the queue to fill", func() bool { return tenant.queue.used.Load() == 2 })
		if err := alice.sign(aliceKey); ck.Code(err) != ck.DeviceMemory {
			t.Errorf("a request past the queue's end gave %v", err)
		}
		if err := bob.sign(bobKey); err != nil {
			t.Errorf("another tenant was held up: %v", err)
		}
		if err := alice.Logout(); err != nil {
			t.Errorf("a logout must pass a full queue: %v", err)
		}
	}()
	inParallel(t, 2, func(i int) error { return waiting[i].Login(ck.UserNormal, userPIN) })
	check(t, waiting[0].sign(aliceKey))
}

func TestQuotasOnConnectionsTokensAndWrongPINs(t *testing.T) {
	site, server, alice := serveAlice(t, Config{Quota: Quota{Connections: 2, Tokens: 1, LoginsPerMinute: 3}})
	second := connect(t, site.certificate("alice"), server.address)
	blank, err := second.Open(1)
	check(t, err)
	wantError(t, blank.Init(soPIN, "second"), ck.DeviceMemory, "has its 1 tokens")

	third := connect(t, site.certificate("alice"), server.address)
	wantError(t, failure(third.Slots()), ck.DeviceError, "has its 2 connections open")
	check(t, second.Close())
	await(t, "the place to be free", func() bool { _, err := third.Slots(); return err == nil })

	check(t, alice.Logout())
	for range 3 {
		wantError(t, alice.Login(ck.UserNormal, []byte("wrong")), ck.PINIncorrect, "")
	}
	wantError(t, alice.Login(ck.UserNormal, []byte("wrong")), ck.FunctionRejected, "3 wrong PINs a minute")
	site.login("bob", server.address)
}

func TestSessionObjectsThatHaveEndedAreNotCharged(t *testing.T) {
	site, server, alice := serveAlice(t, Config{Timeout: 2, Quota: Quota{MemoryMiB: 4}})
	officer := site.visit("alice", server.address)
	fill := func(private bool) {
		t.Helper()
		var err error
		made := -1
		for ; err == nil; made++ {
			_, err = alice.Create(readWrite, dataObject(50<<10, ck.Private.Bool(private), ck.Destroyable.Bool(false)))
		}
		if wantError(t, err, ck.DeviceMemory, "no memory left"); made < 15 || made > 20 {
			t.Fatalf("a quarter of 4 MiB holds %d objects of 50 KiB", made)
		}
	}
	fill(true)
	check(t, errors.Join(alice.Logout(), alice.Login(ck.UserNormal, userPIN)))
	fill(true)
	check(t, alice.Logout())
	server.awaitNothingHeld(t)

	fill(false)
	check(t, officer.Init(soPIN, "anew"))
	server.awaitNothingHeld(t) // although alice has not called since
	fill(false)
}
