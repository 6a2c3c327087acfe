// Package gpu drives the cards, through worker processes: it loads programs, keeps tables, packs
// launches and checks their results. It knows columns of bytes and the names of kernels, and nothing
// of tokens or algorithms. Package scheduler decides what runs here.
package gpu

import (
	"time"

	"github.com/warphsm/warphsm/internal/batch"
)

// The most columns and tables of a job.
const (
	maxInputs  = 6
	maxOutputs = 4
	maxTables  = 4
)

// A Program is the file kernels/Name.cu. A worker loads it when a job first needs it.
type Program struct {
	Name string
	// SelfTest checks known answers. A worker on which it fails is ended, and serves nothing.
	SelfTest func(run Runner) error
}

var programs []*Program

// Register lists a program for Probe. Call it only as packages initialise.
func Register(program *Program) *Program {
	programs = append(programs, program)
	return program
}

// A Runner runs a job. That of a self-test or a table uses one particular worker, and never the CPU.
type Runner func(job *Job) error

// A Kernel is one KERNEL of a program. Declare each once: the scheduler keeps timings for it.
type Kernel struct {
	Program *Program
	Name    string
	// Cost is the time that one core takes for an item, and Latency the time of a launch of one
	// item. They are first guesses, which measurements replace.
	Cost, Latency time.Duration
	// Grain is the number of items that a core takes at a time. The default is one.
	Grain int
	// Chunk is the items in a launch, if they fit in 8 MiB. By default a job is cut by its bytes,
	// which suits kernels that are quick beside their copies.
	Chunk int
	// Group is the most items that one thread or tile takes, so that they can share an inversion.
	// Small jobs get fewer, because they need the threads more. The default is one.
	Group int
	// Busy is the threads or tiles on each multiprocessor from which groups grow. The default is 512.
	Busy int
	// WarpTiles, if set, rounds the threads or tiles up to a multiple, for a kernel that needs whole warps.
	WarpTiles int
	// Secret has all columns wiped from staging and card memory after a launch. Keys, parameters
	// and seeds always are.
	Secret bool
	// SecretResult is Secret for a kernel whose last output is its only secret column. It spares the
	// host a pass over the others.
	SecretResult bool
}

// A Job is one batch. The kernel sees it as Segments (kernels/launch.cuh).
type Job struct {
	Kernel *Kernel
	Items  int
	// Params is the same for all items, and is sent with each launch.
	Params []byte
	// Key is the key of all items. Or else Keys gives each item's, all of one length. Either is
	// copied from where it lies straight into staging memory.
	Key  []byte
	Keys func(i int) []byte
	// With KeyIndex, Keys gives KeyCount keys, and item i has Keys(KeyIndex[i]). A launch then
	// carries each key once. The kernel sees no difference.
	KeyIndex []uint32
	KeyCount int
	// In and Out may be fixed, strided, shared or ragged. The kernel must write all of each output.
	In, Out []batch.Column
	// Status, if not nil, gets a byte for each item, which is never 0xff.
	Status []batch.Status
	Tables []*Table
	// CPU does items [from, to) on the calling goroutine, in place of the kernel. Many goroutines
	// call it at once. It may follow a launch that failed, so it draws fresh nonces.
	CPU func(from, to int)
	// Expect computes what the kernel must give for one item. A job with results must have it: it
	// is called for each launch, and a worker that gives anything else is retired.
	Expect func(*Sample)
	// Tag is for a kernel that authenticates its items. A job whose only results are statuses must have it.
	Tag *Tag
	// Grain, if set, replaces the kernel's, for items whose cost varies from job to job.
	Grain int
}
