package ecbatch

import (
	"crypto/rand"
	"math"
	"time"
	"unsafe"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/gputable"
	"github.com/warphsm/warphsm/scheduler"
)

// A WrapMethod is one of gpu/kernels/wrap.cuh.
type WrapMethod uint8

// The methods. SM4CBC has an IV of zeros, and a random first block.
const (
	AESKWP WrapMethod = iota
	SM4KWP
	SM4CBC
)

const cipherBlockSize = 16

// A Wrapping says how generated private keys leave.
type Wrapping struct {
	Method WrapMethod
	Key    []byte
	// Pattern is a private key as it is encrypted, with places for d and for x‖y.
	Pattern         []byte
	Private, Public int
	// Wrap is the method in Go. It encrypts each size bytes of keys in place.
	Wrap func(keys []byte, size int)
}

// generateParams is GenerateParams of gpu/kernels/sm2.cu.
type generateParams struct {
	Pattern       [40]uint32
	Method        WrapMethod
	Secret, Point uint8
}

// generators has the one kernel for each method, so that each has its own timings.
var generators = [...]*gpu.Kernel{AESKWP: generator(), SM4KWP: generator(), SM4CBC: generator()}

func generator() *gpu.Kernel {
	kernel := SM2.kernel("generate", 4*time.Microsecond, 600*time.Microsecond)
	kernel.WarpTiles = 32
	return kernel
}

// interleavedGenerator is narrow, because each warp reads every entry of it.
var interleavedGenerator = func() []*gpu.Table {
	combs := gputable.Combs{Kernel: SM2.kernel("interleaved", 0, 0), Bits: 8 * ec.ScalarSize, EntrySize: ec.PointSize}
	return []*gpu.Table{combs.Of(nil, SM2.generatorPoint(), 8)}
}()

// GenerateSM2 writes fresh public keys, and their private keys wrapped.
func GenerateSM2(publics, wrapped batch.Column, items int, w *Wrapping) error {
	return scheduler.Run(generateJob(publics, wrapped, items, w))
}

func generateJob(publics, wrapped batch.Column, items int, w *Wrapping) *gpu.Job {
	params := &generateParams{Method: w.Method, Secret: uint8(w.Private), Point: uint8(w.Public)}
	flat := unsafe.Slice((*byte)(unsafe.Pointer(params)), unsafe.Sizeof(*params))
	copy(flat[:len(w.Pattern):unsafe.Sizeof(params.Pattern)], w.Pattern)
	return &gpu.Job{
		Kernel: generators[w.Method], Items: items, Key: w.Key, Params: flat,
		Out: []batch.Column{publics, wrapped}, Tables: interleavedGenerator,
		CPU:    func(from, to int) { w.generate(publics.From(from), wrapped.From(from), to-from) },
		Expect: w.expect,
	}
}

// lay fills a key's pattern. It calls draw if the method needs a random block.
func (w *Wrapping) lay(key, d, point []byte, draw func(block []byte)) {
	copy(key, w.Pattern)
	copy(key[w.Private:], d)
	copy(key[w.Public:], point)
	if w.Method == SM4CBC {
		draw(key[:cipherBlockSize])
	}
}

// generate keeps the keys out of the caller's memory until they are wrapped.
func (w *Wrapping) generate(publics, wrapped batch.Column, items int) {
	size := len(w.Pattern)
	room := make([]byte, items*(ec.ScalarSize+ec.PointSize+size))
	defer clear(room)
	keys, ds := batch.Fixed(room[:items*size], size), batch.Fixed(room[items*size:], ec.ScalarSize)
	points := batch.Fixed(ds.Data[items*ec.ScalarSize:], ec.PointSize)
	SM2.GenerateRange(ds, points, 0, items)
	for i := range items {
		w.lay(keys.At(i), ds.At(i), points.At(i), func(block []byte) { _, _ = rand.Read(block) })
	}
	w.Wrap(keys.Data, size)
	batch.Unpack(&publics, items, points.Data)
	batch.Unpack(&wrapped, items, keys.Data)
}

// expect is the kernel generate.
func (w *Wrapping) expect(x *gpu.Sample) {
	var d, drawn gpu.Number
	point, key := x.Out[0].Data, x.Out[1].Data
	drawPair(&d, point, x.Random, 0)
	w.lay(key, d[:], point, func(block []byte) {
		x.Draw(&drawn, math.MaxUint32, nil)
		copy(block, drawn[:])
	})
	w.Wrap(key, len(key))
}
