package server

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
)

// ours puts this process's Unix user into a tenant, which a certificate of that name reaches too.
func ours(name string, quota Quota) map[string]Tenant {
	return map[string]Tenant{name: {Clients: []string{name}, Users: []uint32{uint32(os.Getuid())}, Quota: quota}}
}

// lightSite returns a server whose tenant "near" has a token.
func lightSite(t testing.TB, quota Quota) (*site, *running) {
	s := newSite(t)
	tenants := ours("near", quota)
	tenants["far"] = Tenant{}
	server := s.serveLight(Config{Tenants: tenants})
	s.login("near", server.address)
	return s, server
}

func (r *running) awaitNoLightClients(t testing.TB, connections int64) {
	t.Helper()
	near := r.tenant("near")
	await(t, "the client's memory and place", func() bool { return near.memory.used.Load() == 0 && near.connections.used.Load() <= connections })
}

var sm4Value = []byte("a key of 16 byte")

func (c *rawClient) sm4Key(session uint64) uint64 {
	c.t.Helper()
	key, err := c.create(session, sm4Key(sm4Value, ck.Private.Bool(false), ck.Sensitive.Bool(true), ck.Extractable.Bool(false), ck.Encrypt.Bool(true))...)
	check(c.t, err)
	return key
}

func TestALightClientReachesOnlyItsTenant(t *testing.T) {
	t.Parallel()
	s, server := lightSite(t, Quota{})
	far := s.visit("far", server.address)
	c := dialRaw(t, server).initialize()
	check(t, c.login(c.openSession(), userPIN))
	wantError(t, failure(c.make(doGetCounters, new(rawCall), 0)), ck.FunctionRejected, "only tenant default")
	journal := c.savedJournal()

	// The other tenant's token has the same slot and PIN, and still the journal opens nothing there.
	check(t, far.Init(soPIN, "far"))
	check(t, failure(server.reload(func(c *Config) { c.Tenants = ours("far", Quota{}) })))
	server.awaitLog(t, "belongs to another tenant now")
	await(t, "the window to close", func() bool { return c.window.closed.Load() != 0 })
	c = dialRaw(t, server)
	check(t, c.resume(journal))
	wantError(t, c.login(1, userPIN), ck.SessionHandleInvalid, "no session")
	wantError(t, c.login(c.openSession(), userPIN), ck.UserPINNotInitialized, "")
}

func TestQuotasHoldForLightClients(t *testing.T) {
	t.Parallel()
	_, server := lightSite(t, Quota{MemoryMiB: 8, RequestKiB: 64, LoginsPerMinute: 1, Tokens: 1, StorageMiB: 1})
	near := server.tenant("near")
	others := near.connections.used.Load()
	c := dialRaw(t, server).initialize()
	session := c.openSession()
	data := func(size int, onToken bool) error {
		return failure(c.create(session, dataObject(size, ck.Private.Bool(false), ck.Token.Bool(onToken))...))
	}
	digest := func(size int) error {
		var init, call rawCall
		_ = c.try(doDigestInit, &init, session, init.put(asInput, words(uint64(ck.SM3), 0, 0))) // a refusal leaves it active
		out, length := call.put(asOutput|asRoom, [32]byte{}), call.word(32)
		return c.try(doDigest, &call, session, call.put(asInput, make([]byte, size)), uint64(size), out, length)
	}
	check(t, digest(1<<20))
	wantError(t, digest(3<<20), ck.DeviceMemory, "memory")
	wantError(t, data(65<<10, false), ck.DataLenRange, "the limit for tenant near")
	check(t, c.login(session, userPIN))
	wantError(t, until(40, func() error { return data(60<<10, true) }), ck.DeviceMemory, "stor")
	check(t, c.try(doLogout, new(rawCall), session))
	var call rawCall
	wantError(t, c.try(doInitToken, &call, 1, call.put(asInput, soPIN), uint64(len(soPIN)), call.put(asInput, []byte("second\x00"))), ck.DeviceMemory, "its 1 tokens")
	wantError(t, c.login(session, []byte("wrong PIN")), ck.PINIncorrect, "")
	wantError(t, c.login(session, []byte("wrong PIN")), ck.FunctionRejected, "wrong PINs a minute")

	near.queue.limit.Store(0)
	wantError(t, digest(8), ck.DeviceMemory, "overloaded")
	near.queue.limit.Store(1)
	near.connections.limit.Store(others + 1)
	if _, refusal := greetRaw(t, server); !strings.Contains(refusal, "connections open") {
		t.Errorf("one client too many is told %q", refusal)
	}

	wantError(t, until(40, func() error { return data(60<<10, false) }), ck.DeviceMemory, "memory")
	for request, want := range map[uint32]int{newWindow: 4, newBuffer | 16: 0} {
		granted := 0
		for range 8 {
			if _, _, refusal := c.request(flat(request), 0); refusal == "" {
				granted++
			}
		}
		if granted != want {
			t.Errorf("the request %#x is granted %d times", request, granted)
		}
	}
	c.close()
	server.awaitNoLightClients(t, others)
}

// The collector is off here, as it nearly is in a server with a large heap.
func TestFreedSharedMemoryLeavesNoMappings(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	_, server := lightSite(t, Quota{})
	c := dialRaw(t, server)
	const rounds = 5000
	for range rounds {
		_, number, refusal := c.request(flat(uint32(newBuffer|1)), 0)
		if check(t, failure(c.socket.Write(flat(oldBuffer|number)))); refusal != "" {
			t.Fatal(refusal)
		}
	}
	await(t, "the mappings to go", func() bool {
		maps, err := os.ReadFile("/proc/self/maps")
		return err == nil && bytes.Count(maps, []byte("memfd:warphsm-client")) < rounds/2
	})
}

func TestAJournalCannotMakeASessionHandleComeTwice(t *testing.T) {
	t.Parallel()
	_, server := lightSite(t, Quota{})
	c := dialRaw(t, server).initialize()
	c.openSession()
	last, journal := c.openSession(), c.savedJournal()
	wantError(t, c.resume(journal), ck.ArgumentsBad, "begun already")
	for _, claimed := range []uint64{0, 1<<64 - 1} {
		binary.NativeEndian.PutUint64(journal[8:], claimed)
		c = dialRaw(t, server)
		if _, _, refusal := c.request(flat(uint32(newWindow)), 0); refusal == "" {
			t.Error("a second window can call while the journal is resumed")
		}
		check(t, c.resume(journal))
		check(t, c.try(doCloseSession, new(rawCall), last))
		if next := c.openSession(); next <= last || binary.NativeEndian.Uint64(c.journal[8:]) != next {
			t.Errorf("session %d follows %d", next, last)
		}
	}
}

// A result that another overwrites half way could give a key away, or have a sound card retired.
func TestTheOutputsOfALightBatchCannotOverlap(t *testing.T) {
	t.Parallel()
	_, server := lightSite(t, Quota{})
	c := dialRaw(t, server).initialize()
	session := c.openSession()
	key := c.sm4Key(session)
	run := func(outputs ...uint64) error {
		var call rawCall
		return c.try(doRun, &call, session, call.batch("sm4-ecb-encrypt", key, words(0, 16, 0, 0, 0, 16), outputs))
	}
	check(t, run(0, 16, 8, 0, 16, 16))
	check(t, run(16, 16, 8, 0, 0, 16))
	wantError(t, run(0, 16, 8, 0, 15, 16), ck.ArgumentsBad, "overlap")
	wantError(t, run(15, 16, 40, 0, 0, 16), ck.ArgumentsBad, "overlap")
}

// lightSeeds returns sound calls on the first session and the first key of a client.
func lightSeeds(session, key uint64) map[uint32]func(*rawCall) []uint64 {
	spans := words(0, 16, 16, 32)
	return map[uint32]func(*rawCall) []uint64{
		doGetSlotList: func(c *rawCall) []uint64 { return words(1, c.put(asOutput|asRoom, [4]uint64{}), c.word(4)) },
		doCreateObject: func(c *rawCall) []uint64 {
			return words(session, c.template(ck.Ulong(ck.ClassAttr, ck.ClassData), ck.Private.Bool(false)), 2, c.word(0))
		},
		doGetAttributeValue: func(c *rawCall) []uint64 {
			return words(session, key, c.put(asInput|asOutput, words(uint64(ck.ValueLen), c.put(asOutput|asRoom, [32]byte{}), 32)), 1)
		},
		doDigestInit: func(c *rawCall) []uint64 { return words(session, c.put(asInput, words(uint64(ck.SM3), 0, 0))) },
		doEncrypt: func(c *rawCall) []uint64 {
			return words(session, c.put(asInput, [32]byte{}), 32, c.put(asOutput|asRoom, [32]byte{}), c.word(32))
		},
		doRun: func(c *rawCall) []uint64 { return words(session, c.batch("sm4-ecb-encrypt", key, spans, spans)) },
		doSubmit: func(c *rawCall) []uint64 {
			return words(session, c.batch("sm4-ecb-encrypt", key, spans, spans), c.word(0))
		},
	}
}

func FuzzLightCall(f *testing.F) {
	_, server := lightSite(f, Quota{MemoryMiB: 16})
	others := server.tenant("near").connections.used.Load()
	begin := func(t testing.TB) (c *rawClient, session, key uint64) {
		c = dialRaw(t, server).initialize()
		session = c.openSession()
		key = c.sm4Key(session)
		var call rawCall
		check(t, c.try(doEncryptInit, &call, session, call.put(asInput, words(uint64(ck.SM4CBC), call.put(asInput, [16]byte{}), 16)), key))
		return c, session, key
	}
	c, session, key := begin(f)
	for function, seed := range lightSeeds(session, key) {
		var call rawCall
		arguments := seed(&call)
		f.Add(function, flat(arguments), flat(call.regions), bytes.Clone(call.memory))
		for other := uint32(0); function == doEncrypt && other < 110; other++ {
			f.Add(other, flat(arguments), flat(call.regions), bytes.Clone(call.memory))
		}
		check(f, c.try(function, &call, arguments...))
	}
	c.close()
	f.Fuzz(func(t *testing.T, function uint32, arguments, regions, memory []byte) {
		if function == doWaitForSlotEvent || bytes.Contains(memory, sm4Value) {
			return
		}
		c, session, _ := begin(t)
		call, a := rawCall{memory: bytes.Clone(memory), regions: make([]rawRegion, len(regions)/32)}, make([]uint64, len(arguments)/8)
		_, _ = binary.Decode(regions, binary.NativeEndian, call.regions)
		_, _ = binary.Decode(arguments, binary.NativeEndian, a)
		clear(c.window.data[:1<<10])
		err := c.try(function, &call, a...)
		if ticket := c.window.pieces[0]; function == doSubmit && err == nil && ticket.size == 8 {
			err = c.try(doWait, &call, session, binary.NativeEndian.Uint64(c.window.data[ticket.at:]), 0)
		}
		if ck.Code(err) == ck.GeneralError || bytes.Contains(c.window.data[:], sm4Value) {
			t.Errorf("the call gives the key away, or fails with %v:\n%s", err, server.logged)
		}
		c.close()
		server.awaitNoLightClients(t, others)
	})
}

func FuzzLightJournalAndSocket(f *testing.F) {
	_, server := lightSite(f, Quota{MemoryMiB: 16})
	others := server.tenant("near").connections.used.Load()
	c := dialRaw(f, server)
	check(f, c.resume(nil))
	session := c.initialize().openSession()
	check(f, c.login(session, userPIN))
	c.sm4Key(session)
	journal := c.savedJournal()
	c.close()
	f.Add(journal[:256], journal[journalLocked:], flat([]uint32{newWindow, 1, newBuffer | 2, oldBuffer, oldBuffer, 0}))
	f.Add(journal[:20], journal[journalLocked:][:100], flat([]uint32{newBuffer | (newBuffer - 1), 7}))
	f.Fuzz(func(t *testing.T, locked, rest, requests []byte) {
		c, journal := dialRaw(t, server), make([]byte, journalLocked)
		copy(journal, locked)
		if err := c.resume(append(journal, rest...)); ck.Code(err) == ck.GeneralError {
			t.Errorf("%v:\n%s", err, server.logged)
		}
		check(t, unix.Munmap(c.journal)) // or the server would wait for the client to come back
		c.journal = nil
		_, _ = c.socket.Write(requests) // the server may hang up at any word
		_ = c.socket.CloseWrite()
		_, _ = io.Copy(io.Discard, c.socket)
		c.close()
		server.awaitNoLightClients(t, others)
	})
}
