//go:build !purego

package weierstrass

import (
	"unsafe"

	"github.com/warphsm/warphsm/internal/isa"
)

func limbs[E element](x *E) *uint64 { return (*uint64)(unsafe.Pointer(x)) }

// Each switch below is on a constant once compiled. Through a table, the operands would escape to the heap.

func (f *field[E]) add(z, x, y *E) {
	switch c, a, b, p := limbs(z), limbs(x), limbs(y), limbs(&f.p); {
	case !isa.ADX:
		f.addPortably(z, x, y)
	case len(*z) == 4:
		add4(c, a, b, p)
	case len(*z) == 5:
		add5(c, a, b, p)
	case len(*z) == 6:
		add6(c, a, b, p)
	case len(*z) == 8:
		add8(c, a, b, p)
	default:
		add9(c, a, b, p)
	}
}

func (f *field[E]) sub(z, x, y *E) {
	switch c, a, b, p := limbs(z), limbs(x), limbs(y), limbs(&f.p); {
	case !isa.ADX:
		f.subPortably(z, x, y)
	case len(*z) == 4:
		sub4(c, a, b, p)
	case len(*z) == 5:
		sub5(c, a, b, p)
	case len(*z) == 6:
		sub6(c, a, b, p)
	case len(*z) == 8:
		sub8(c, a, b, p)
	default:
		sub9(c, a, b, p)
	}
}

func (f *field[E]) mul(z, x, y *E) {
	switch c, a, b, p := limbs(z), limbs(x), limbs(y), limbs(&f.p); {
	case !isa.ADX:
		f.mulPortably(z, x, y)
	case len(*z) == 4:
		mul4(c, a, b, p)
	case len(*z) == 5:
		mul5(c, a, b, p)
	case len(*z) == 6:
		mul6(c, a, b, p)
	case len(*z) == 8:
		mul8(c, a, b, p)
	case f.isP521:
		mulMersenne9(c, a, b, p)
	default:
		mul9(c, a, b, p)
	}
}
