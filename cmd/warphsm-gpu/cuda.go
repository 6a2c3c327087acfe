//go:build cuda

package main

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>
*/
import "C"

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/warphsm/warphsm/gpu/protocol"
)

//go:embed programs/*.fatbin
var programs embed.FS

// A device is one card.
type device struct {
	streams [protocol.Streams]cu.Stream
	modules map[string]cu.Module
	kernels []*kernel
	// weakFP64 says that its integer units multiply faster.
	weakFP64 bool
}

type kernel struct {
	cu.Function
	// frame is the size of a thread's stack, for a kernel that wipes it.
	frame uint32
	shape protocol.Shape
}

func openDevice(index int, hello *protocol.Hello) (*device, error) {
	if err := startDriver(); err != nil {
		return nil, err
	}
	count, err := cu.NumDevices()
	if err == nil && count == 0 {
		err = cu.NoDevice
	}
	if err != nil {
		return nil, explained(err)
	}
	hello.Devices = uint32(count)
	d, err := openCard(index, hello)
	return d, explained(err)
}

func openCard(index int, hello *protocol.Hello) (*device, error) {
	var context cu.CUContext
	card, err := cu.GetDevice(index)
	if err == nil {
		err = checkAge(card)
	}
	if err == nil {
		context, err = card.RetainPrimaryCtx()
	}
	if err == nil {
		err = cu.SetCurrentContext(context)
	}
	if err != nil {
		return nil, err
	}
	name, _ := card.Name()
	multiprocessors, _ := card.Attribute(cu.MultiprocessorCount)
	free, _, err := cu.MemInfo()
	hello.FreeMemory, hello.Multiprocessors = uint64(free), uint32(multiprocessors)
	copy(hello.Name[:], name)
	slowdown, _ := card.Attribute(cu.DeviceAttribute(C.CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO))
	d := &device{modules: map[string]cu.Module{}, weakFP64: slowdown > 4 || os.Getenv("WARPHSM_GPU_FP64") == "off"}
	for i := 0; i < protocol.Streams && err == nil; i++ {
		priority := 0
		if i < protocol.UrgentStreams {
			priority = -1
		}
		d.streams[i], err = cu.MakeStreamWithPriority(priority, cu.NonBlocking)
	}
	return d, err
}

// outcome names the one failure that the worker survives.
func outcome(err error) error {
	if errors.Is(err, cu.OutOfMemory) {
		return errOutOfMemory
	}
	return explained(err)
}

// fileOf returns the build of a program that suits the card.
func (d *device) fileOf(program string) string {
	integer := "programs/" + program + "-integer.fatbin"
	if _, err := fs.Stat(programs, integer); err == nil && d.weakFP64 {
		return integer
	}
	return "programs/" + program + ".fatbin"
}

func (d *device) resolve(program, name string) (uint64, error) {
	if _, loaded := d.modules[program]; !loaded {
		image, err := programs.ReadFile(d.fileOf(program))
		if err != nil {
			return 0, err
		}
		module, err := cu.LoadFatBinary(string(image))
		if err != nil {
			return 0, outcome(err)
		}
		d.modules[program] = module
	}
	if name == "" {
		return 0, nil
	}
	k, err := findKernel(d.modules[program], name)
	if err != nil {
		return 0, fmt.Errorf("kernel %s/%s: %w", program, name, outcome(err))
	}
	d.kernels = append(d.kernels, k)
	return uint64(len(d.kernels) - 1), nil
}

func findKernel(module cu.Module, name string) (*kernel, error) {
	function, err := module.Function(name)
	if err != nil {
		return nil, err
	}
	frame, err := function.Attribute(cu.LocalSizeBytes)
	if err != nil {
		return nil, err
	}
	shape := protocol.DefaultShape
	address, _, err := module.Global(name + protocol.ShapeSuffix)
	if err == nil {
		err = cu.MemcpyDtoH(unsafe.Pointer(&shape), address, int64(unsafe.Sizeof(shape)))
	} else if errors.Is(err, cu.NotFound) {
		err = nil
	}
	return &kernel{function, uint32(frame), shape}, err
}

func (d *device) alloc(size uint64) (uint64, error) {
	address, err := cu.MemAlloc(int64(size))
	return uint64(address), outcome(err)
}

func (d *device) free(address, size uint64) error {
	return errors.Join(cu.MemsetD8(cu.DevicePtr(address), 0, int64(size)), cu.Synchronize(), cu.MemFree(cu.DevicePtr(address)))
}

// The cu package has no call that pins memory which it did not allocate.
func (d *device) pin(memory []byte) error {
	return driverError(C.cuMemHostRegister(unsafe.Pointer(&memory[0]), C.size_t(len(memory)), 0))
}

func (d *device) unpin(memory []byte) error {
	return driverError(C.cuMemHostUnregister(unsafe.Pointer(&memory[0])))
}

func driverError(code C.CUresult) error {
	if code != C.CUDA_SUCCESS {
		return explain(code)
	}
	return nil
}

func (d *device) launch(r *protocol.Request) (err error) {
	stream := d.streams[r.Stream]
	for _, c := range r.In {
		if c.Size > 0 && err == nil {
			err = cu.MemcpyHtoDAsync(cu.DevicePtr(c.Device), pointer(c.Host), int64(c.Size), stream)
		}
	}
	if err == nil {
		k := d.kernels[r.Kernel]
		err = k.Launch(int(k.shape.Blocks(r.Threads)), int(r.Segments), 1, int(k.shape.Block), 1, 1, 0, stream,
			[]unsafe.Pointer{unsafe.Pointer(&r.Address), unsafe.Pointer(new(uint64(k.frame)))})
	}
	for _, c := range r.Out {
		if c.Size > 0 && err == nil {
			err = cu.MemcpyDtoHAsync(pointer(c.Host), cu.DevicePtr(c.Device), int64(c.Size), stream)
		}
	}
	if errors.Is(err, cu.OutOfMemory) { // for the threads' stacks
		return errors.Join(errOutOfMemory, d.wipe(r), stream.Synchronize())
	}
	return explained(err)
}

func (d *device) idle(stream uint32) (bool, error) {
	err := d.streams[stream].Query()
	if errors.Is(err, cu.NotReady) {
		return false, nil
	}
	return true, explained(err)
}

func (d *device) wipe(r *protocol.Request) error {
	return cu.MemsetD8Async(cu.DevicePtr(r.Address), 0, int64(r.Size), d.streams[r.Stream])
}
