package light

// #include "protocol.h"
import "C"

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/scheduler"
)

// sharedFile returns memory that no client can shrink under the server's mapping.
func sharedFile(size int) (file int, err error) {
	if file, err = unix.MemfdCreate("warphsm-client", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return 0, fmt.Errorf("cannot make shared memory: %w", err)
	}
	if err = unix.Ftruncate(file, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	}
	if err != nil {
		unix.Close(file)
		return 0, fmt.Errorf("cannot make %d bytes of shared memory: %w", size, err)
	}
	return file, nil
}

// Linux allows a process 65,530 mappings, and Go's runtime ends one that has no more. The collector does
// not know what they cost, so it is called before the dead ones are many.
const (
	maxMappings  = 32 << 10
	collectEvery = 2 << 10
)

var mappings struct{ made, live atomic.Int64 }

// mapShared returns such a file with its mapping, which lasts as long as its owner.
func mapShared[T any](owner *T, size int) (mapped []byte, file int, err error) {
	if mappings.made.Add(1)%collectEvery == 0 {
		runtime.GC()
	}
	if mappings.live.Load() >= maxMappings {
		return nil, 0, fmt.Errorf("the server shares %d pieces of memory already", maxMappings)
	}
	if file, err = sharedFile(size); err != nil {
		return nil, 0, err
	}
	if mapped, err = unix.Mmap(file, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		unix.Close(file)
		return nil, 0, fmt.Errorf("cannot map shared memory: %w", err)
	}
	mappings.live.Add(1)
	runtime.AddCleanup(owner, unmap, mapped)
	return mapped, file, nil
}

func unmap(mapped []byte) {
	_ = unix.Munmap(mapped)
	mappings.live.Add(-1)
}

// An allocation is memory from the client's Alloc. The server copies to and from it on many cores.
type allocation struct{ memory []byte }

// errNotShared has no cause for the client's log, since the client then uses its own memory.
var errNotShared = ck.DeviceMemory.Errorf("")

func (c *Client) share(size int) (number uint32, file int, err error) {
	if size == 0 || size > maxBuffer || !c.host.TakeSpare(size) {
		return 0, 0, errNotShared
	}
	a := new(allocation)
	if a.memory, file, err = mapShared(a, size); err != nil {
		c.host.Give(size)
		return 0, 0, errNotShared
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.allocations[c.lastAllocation] != nil {
		c.lastAllocation = (c.lastAllocation + 1) % C.OLD_BUFFER
	}
	c.allocations[c.lastAllocation] = a
	return c.lastAllocation, file, nil
}

// unshare forgets an allocation. With discard its pages go at once, and not when the collector comes.
func (c *Client) unshare(number uint32, discard bool) {
	c.mu.Lock()
	a := c.allocations[number]
	delete(c.allocations, number)
	c.mu.Unlock()
	if a == nil {
		return
	}
	if c.host.Give(len(a.memory)); discard {
		_ = unix.Madvise(a.memory, unix.MADV_REMOVE)
	}
	runtime.KeepAlive(a)
}

// copyShared fetches or stores the start of a region that lies in an allocation, if it does.
func (c *Client) copyShared(r *offered, private []byte, store bool) bool {
	c.mu.Lock()
	a := c.allocations[uint32(r.at)]
	c.mu.Unlock()
	if a == nil || uint64(r.offset) > uint64(len(a.memory)) || len(private) > len(a.memory)-int(r.offset) {
		return false
	}
	if shared := a.memory[r.offset:][:len(private)]; store {
		scheduler.Copy(shared, private)
	} else {
		scheduler.Copy(private, shared)
	}
	runtime.KeepAlive(a)
	return true
}
