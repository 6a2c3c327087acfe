// Package protocol is what the library and its GPU worker say to each other: one struct in each
// packet of a Unix socket. The columns cross in shared memory.
package protocol

import (
	"bytes"
	"unsafe"
)

// Version changes with these structs, and with what the kernels take and give.
const Version = 3

// Socket is the worker's descriptor for its end of the socket.
const Socket = 3

// A CUDA stream has one launch at a time. The first UrgentStreams have high priority.
const (
	Streams       = 28
	UrgentStreams = 4
)

// MaxCopies is the most copies in one direction for a launch.
const MaxCopies = 8

// An Op says what a request asks for.
type Op uint32

// The requests, with the fields that they use.
const (
	Resolve Op = iota // Name is "program/kernel"; the reply is a handle for Launch. "program" alone only loads it
	Alloc             // Size bytes on the card; the reply is their address
	Free              // wipes and frees Size bytes at Address
	Map               // pins Size bytes of the attached memfd; the reply is their address
	Unmap             // undoes the Map at Address
	Launch            // In, then Kernel on the segments at Address, then Out, then wipes Size bytes
)

// A Copy moves bytes between pinned memory and the card. Both addresses are the worker's.
type Copy struct {
	Host, Device, Size uint64
}

// A Request is one packet to the worker.
type Request struct {
	ID                        uint64
	Op                        Op
	Stream, Threads, Segments uint32
	Kernel, Address, Size     uint64
	In, Out                   [MaxCopies]Copy
	Name                      [64]byte
}

// A Shape is the threads of a kernel's block, and of the tile that takes an item. A kernel whose
// threads cooperate exports its own, under its name and ShapeSuffix.
type Shape struct{ Block, Tile uint32 }

// ShapeSuffix ends the name of a kernel's Shape.
const ShapeSuffix = "_shape"

// DefaultShape is that of a kernel with one thread to an item.
var DefaultShape = Shape{Block: 128, Tile: 1}

// Blocks returns how many hold a launch's Threads, each of which is a tile.
func (s Shape) Blocks(tiles uint32) uint32 {
	perBlock := s.Block / s.Tile
	return (tiles + perBlock - 1) / perBlock
}

// An Outcome says how a request ended. After any other failure the worker exits.
type Outcome uint32

// The outcomes.
const (
	Done Outcome = iota
	OutOfMemory
	// Compiling answers no request. It comes several times a second while the driver compiles a program.
	Compiling
)

// CardFull is what both sides say of a card without memory.
const CardFull = "the card is full: end a program that nvidia-smi lists on it, or use another card"

// A Reply answers the request with the same ID. Launches may end in any order.
type Reply struct {
	ID, Value uint64
	Outcome   Outcome
}

// Hello is the worker's first packet. One that cannot use its device still says how many there are.
type Hello struct {
	Version, Devices uint32
	FreeMemory       uint64
	Multiprocessors  uint32
	Name             [96]byte
}

// Bytes returns the memory of a packet.
func Bytes[P Request | Reply | Hello](packet *P) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(packet)), unsafe.Sizeof(*packet))
}

// Text returns the string in a field that is padded with zeros.
func Text(field []byte) string { return string(bytes.TrimRight(field, "\x00")) }

// Undumpable names the variable that tells a worker to keep its memory from its own user.
const Undumpable = "WARPHSM_GPU_UNDUMPABLE"
