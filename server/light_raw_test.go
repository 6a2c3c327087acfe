package server

import (
	"bytes"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
)

// This file is a light client that sends whatever it is told. It spells light/protocol.h out again,
// and so also holds the server to what older clients speak.
const (
	newWindow, newBuffer, oldBuffer = 1 << 30, 1 << 29, 1 << 28
	journalSize, journalLocked      = 4 << 20, 16 << 10

	asInput, asOutput, asRoom, asSent = 1, 2, 4, 32

	doInitialize, doGetSlotList, doInitToken, doOpenSession, doCloseSession = 0, 4, 9, 12, 13
	doLogin, doLogout, doCreateObject, doGetAttributeValue                  = 18, 19, 20, 24
	doEncryptInit, doEncrypt, doDigestInit, doDigest, doWaitForSlotEvent    = 29, 30, 37, 38, 67
	doRun, doSubmit, doWait, doGetCounters, doResume                        = 1026, 1027, 1028, 1031, 1 << 20

	// firstByte is the address of a call's memory.
	firstByte = 1 << 16
)

type rawRegion struct {
	Address, Size uint64
	Flags, At     uint32
	Offset        uint64
}

type rawWindow struct {
	asked, sleeping                         atomic.Uint32
	function, regionCount, faulted, logging uint32
	arguments                               [12]uint64
	_                                       [8]byte

	taken, answered, watched, calm, pulse, closed atomic.Uint32
	final, pieceCount                             uint32
	code, nanoseconds                             uint64
	pieces                                        [32]struct {
		offset                  uint64
		region, size, at, store uint32
	}
	text    [512]byte
	regions [3072]rawRegion
	_       [16]byte
	data    [256 << 10]byte
}

// A rawCall has the memory that its arguments lead to, and the list of its regions.
type rawCall struct {
	memory  []byte
	regions []rawRegion
}

func flat(values ...any) (bytes []byte) {
	for _, value := range values {
		bytes, _ = binary.Append(bytes, binary.NativeEndian, value)
	}
	return bytes
}

func words(values ...uint64) []uint64 { return values }

// put adds a region, and returns its address.
func (c *rawCall) put(flags uint32, value any) uint64 {
	at, bytes := len(c.memory), flat(value)
	c.regions = append(c.regions, rawRegion{Address: firstByte + uint64(at), Size: uint64(len(bytes)), Flags: flags, At: uint32(at)})
	c.memory = append(append(c.memory, bytes...), make([]byte, -len(bytes)&7)...)
	return firstByte + uint64(at)
}

func (c *rawCall) word(value uint64) uint64 { return c.put(asInput|asOutput|asSent, value) }
func (c *rawCall) read(address uint64) uint64 {
	return binary.NativeEndian.Uint64(c.memory[address-firstByte:])
}

func (c *rawCall) template(attributes ...ck.Attr) uint64 {
	var all []uint64
	for _, a := range attributes {
		all = append(all, uint64(a.Type), c.put(asInput, a.Value), uint64(len(a.Value)))
	}
	return c.put(asInput|asSent, all)
}

type rawClient struct {
	t       testing.TB
	socket  *net.UnixConn
	journal []byte
	shared  []byte
	window  *rawWindow
}

func (s *site) serveLight(settings Config) *running {
	folder, err := os.MkdirTemp("", "light") // for a socket's short path
	check(s.t, err)
	s.t.Cleanup(func() { os.RemoveAll(folder) })
	settings.Listen = []string{"127.0.0.1:0", "unix:" + filepath.Join(folder, "socket")}
	return s.serve(settings)
}

// greetRaw returns the cause if the server refuses.
func greetRaw(t testing.TB, server *running) (c *rawClient, refusal string) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: server.config.Listen[1][len("unix:"):]})
	check(t, err)
	c = &rawClient{t: t, socket: socket}
	t.Cleanup(c.close)
	c.journal, _, refusal = c.request(append([]byte("WarpHSM1"), make([]byte, 16)...), journalSize)
	return c, refusal
}

func dialRaw(t testing.TB, server *running) *rawClient {
	t.Helper()
	c, refusal := greetRaw(t, server)
	if c.journal != nil {
		c.shared, _, refusal = c.request(flat(uint32(newWindow)), int(unsafe.Sizeof(rawWindow{})))
	}
	if c.shared == nil {
		t.Fatal(refusal)
	}
	c.window = (*rawWindow)(unsafe.Pointer(&c.shared[0]))
	return c
}

// request maps size bytes of what the server grants.
func (c *rawClient) request(message []byte, size int) (memory []byte, number uint32, refusal string) {
	check(c.t, failure(c.socket.Write(message)))
	grant, control := make([]byte, 32+512), make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := c.socket.ReadMsgUnix(grant, control)
	check(c.t, err)
	if n == 0 {
		return nil, 0, "refused: " + unix.ByteSliceToString(grant[32:])
	}
	file := int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
	defer unix.Close(file)
	if size > 0 {
		memory, err = unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		check(c.t, err)
	}
	return memory, binary.NativeEndian.Uint32(grant[28:]), ""
}

func (c *rawClient) close() {
	_, _ = unix.Munmap(c.journal), unix.Munmap(c.shared)
	c.journal, c.shared = nil, nil
	c.socket.Close()
}

// try makes a call. It fails the test if the server names a piece outside what was offered.
func (c *rawClient) try(function uint32, call *rawCall, arguments ...uint64) error {
	w := c.window
	w.function, w.faulted, w.logging, w.arguments = function, 0, 1, [12]uint64{}
	copy(w.arguments[:], arguments)
	copy(w.data[:], call.memory)
	for w.regionCount = uint32(copy(w.regions[:], call.regions)); ; {
		c.handOver()
		for _, p := range w.pieces[:w.pieceCount] {
			r := w.regions[p.region]
			if p.offset+uint64(p.size) > r.Size {
				c.t.Fatalf("the piece %+v is outside its region %+v", p, r)
			}
			switch at, shared := r.Address+p.offset-firstByte, w.data[p.at:][:p.size]; {
			case at > uint64(len(call.memory)) || len(shared) > len(call.memory[at:]):
				w.faulted = 1
			case p.store != 0:
				copy(call.memory[at:], shared)
			default:
				copy(shared, call.memory[at:])
			}
		}
		if w.final != 0 && w.code == 0 {
			return nil
		} else if w.final != 0 {
			return ck.Error(w.code).Errorf("%s", unix.ByteSliceToString(w.text[:]))
		}
	}
}

func (c *rawClient) handOver() {
	const futexWait = 0
	w := c.window
	w.sleeping.Store(1)
	asked := w.asked.Add(1)
	check(c.t, failure(c.socket.Write(make([]byte, 4))))
	for deadline := time.Now().Add(time.Minute); w.answered.Load() != asked; {
		if w.closed.Load() != 0 || time.Now().After(deadline) {
			c.t.Fatal("the server does not answer")
		}
		nap := unix.NsecToTimespec(1e8)
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&w.answered)), futexWait, uintptr(asked-1), uintptr(unsafe.Pointer(&nap)), 0, 0)
	}
}

// make makes a call whose last argument receives a word.
func (c *rawClient) make(function uint32, call *rawCall, arguments ...uint64) (uint64, error) {
	result := call.word(0)
	err := c.try(function, call, append(arguments, result)...)
	return call.read(result), err
}

func (c *rawClient) initialize() *rawClient {
	c.t.Helper()
	check(c.t, c.try(doInitialize, new(rawCall)))
	return c
}

func (c *rawClient) openSession() uint64 {
	c.t.Helper()
	session, err := c.make(doOpenSession, new(rawCall), 0, uint64(ck.FlagSerialSession|ck.FlagRWSession), 0, 0)
	check(c.t, err)
	return session
}

func (c *rawClient) login(session uint64, pin []byte) error {
	var call rawCall
	return c.try(doLogin, &call, session, uint64(ck.UserNormal), call.put(asInput, pin), uint64(len(pin)))
}

func (c *rawClient) create(session uint64, attributes ...ck.Attr) (uint64, error) {
	var call rawCall
	return c.make(doCreateObject, &call, session, call.template(attributes...), uint64(len(attributes)))
}

func (c *rawClient) resume(journal []byte) error {
	var call rawCall
	return c.try(doResume, &call, call.put(asInput, journal), uint64(len(journal)), 0, 1)
}

// savedJournal returns the part of the journal that is in use.
func (c *rawClient) savedJournal() []byte {
	return bytes.Clone(c.journal[:binary.NativeEndian.Uint64(c.journal)])
}

// batch adds a batch with one input and one output, whose items have these spans.
func (c *rawCall) batch(operation string, key uint64, inputs, outputs []uint64) uint64 {
	column := func(flags uint32, spans []uint64) uint64 {
		return c.put(asInput|asSent, words(c.put(flags, make([]byte, 64)), 64, 0, 0, c.put(asInput, spans)))
	}
	items := len(inputs) / 2
	return c.put(asInput|asSent, slices.Concat(
		words(c.put(asInput|asSent, []byte(operation+"\x00")), uint64(items), c.put(asInput, key), 1, 0, 0, 0, 0),
		words(column(asInput, inputs), 1, column(asInput|asOutput, outputs), 1, c.put(asOutput, make([]byte, items))),
	))
}
