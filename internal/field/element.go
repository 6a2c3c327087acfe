// Package field computes modulo the primes of the curves and of SM9, in constant time, on one value
// or on eight at once. The arithmetic itself, and the types of each width, come from internal/gen.
//
// An Element is a number in limbs of 64 bits, lowest first. Field arithmetic keeps x as x·R mod p,
// its Montgomery form, where R is 2 to the width. A number that is not in that form is called plain.
//
// Lanes holds eight elements, limb by limb, in limbs of 52 bits, and its R is as long as all those
// limbs. They are not fully reduced, so compare them with Field.IsZero and never with ==. Use Lanes
// only if isa.Lanes holds, or isa.AVX2 for the field of a curve. They are fastest on a 64-byte boundary,
// where the heap puts values of 512 bytes or more that hold no pointer.
//
// Throughout, S is the Element of some width, and E is either S or the Lanes of that width.
package field

//go:generate go -C ../gen run .

import (
	"encoding/binary"
	"unsafe"

	"github.com/warphsm/warphsm/internal/isa"
)

// LaneCount is the number of elements in Lanes.
const LaneCount = 8

// Width returns the number of elements in an E. It is a constant once compiled.
func Width[E AnyValue]() int {
	if unsafe.Sizeof(*new(E)) > MaxSize {
		return LaneCount
	}
	return 1
}

// A Mask has bit i set for lane i. An Element is lane 0.
type Mask uint8

// Size is the length of an Element in bytes.
const Size = 32

// SizeOf is Size for any width.
func SizeOf[S AnyElement]() int { return int(unsafe.Sizeof(*new(S))) }

// Small returns the plain number x.
func Small[S AnyElement](x uint64) (z S) {
	z[0] = x
	return z
}

// SetBytes reads a plain number from the big-endian bytes at the start of b.
func SetBytes[S AnyElement](z *S, b []byte) {
	b = b[:8*len(*z)]
	for i := 0; i < len(*z); i += 2 {
		pair := (*[16]byte)(b[8*(len(*z)-2-i):])
		(*z)[i+1], (*z)[i] = binary.BigEndian.Uint64(pair[:]), binary.BigEndian.Uint64(pair[8:])
	}
}

// PutBytes is the reverse of SetBytes.
func PutBytes[S AnyElement](b []byte, x *S) {
	b = b[:8*len(*x)]
	for i := 0; i < len(*x); i += 2 {
		pair := (*[16]byte)(b[8*(len(*x)-2-i):])
		binary.BigEndian.PutUint64(pair[:], (*x)[i+1])
		binary.BigEndian.PutUint64(pair[8:], (*x)[i])
	}
}

// IsZero reports whether x is 0.
func IsZero[S AnyElement](x *S) bool { return union(x) == 0 }

// union returns the OR of x's limbs.
func union[S AnyElement](x *S) uint64 {
	all := (*x)[0] | (*x)[1] | (*x)[2] | (*x)[3]
	for i := 4; i < len(*x); i++ {
		all |= (*x)[i]
	}
	return all
}

// zeroBit returns 1 if x is 0, and otherwise 0.
func zeroBit(x uint64) uint64 { return (^x & (x - 1)) >> 63 }

// A Constant is an element of any width, in the forms of both Element and Lanes.
type Constant struct {
	Words [MaxSize / 8]uint64
	Limbs [maxLaneLimbs]uint64
}

// Load sets every lane of z to c.
func Load[E AnyValue](z *E, c *Constant) {
	switch {
	case Width[E]() == 1:
		*z = *as[E](c)
	case isa.IFMA:
		broadcastLanes(unsafe.Pointer(z), unsafe.Pointer(&c.Limbs), int(unsafe.Sizeof(*z)))
	default:
		for i := range words(z) {
			words(z)[i] = c.Limbs[i/LaneCount]
		}
	}
}

// Wipe zeroes x, in a way that the compiler does not drop as a dead store.
//
//go:noinline
func Wipe[T any](x *T) { *x = *new(T) }

// as gives a value its true type, once Width has told which that is.
func as[T, E any](x *E) *T { return (*T)(unsafe.Pointer(x)) }

// Noescape hides x from escape analysis, which would move the operands of a call through a function
// value, secrets among them, to the heap. The callee must not keep x.
//
//go:nocheckptr
func Noescape[E any](x *E) *E { return (*E)(pointerAt(uintptr(unsafe.Pointer(x)))) }

// pointerAt must be a true conversion. Read back through memory, the address stays an integer to
// the compiler, and goes stale when the stack moves. The type parameter keeps go vet quiet.
func pointerAt[A ~uintptr](address A) unsafe.Pointer { return unsafe.Pointer(address) }
