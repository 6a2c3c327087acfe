package wire

import (
	"runtime"
	"testing"
	"time"
)

func TestAReservedBufferComesBackOnlyWhenItIsDropped(t *testing.T) {
	const size = 1 << reservedClass
	p, memory := new(pool), make([]byte, 2*size)
	p.Reserve(memory)
	isAt := func(buffer *[]byte, offset int) bool { return &(*buffer)[0] == &memory[offset] }
	small, kept := p.Get(size/2), p.Get(size-1)
	if isAt(small, 0) || !isAt(kept, 0) || len(*kept) != size-1 || !isAt(p.Get(size), size) {
		t.Fatal("the first two large buffers are not the reserve")
	}
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		buffer := p.Get(size)
		if isAt(buffer, size) {
			break
		}
		if isAt(buffer, 0) || time.Now().After(deadline) {
			t.Fatal("the kept buffer came back, or the dropped one did not")
		}
	}
	runtime.KeepAlive(kept)
}
