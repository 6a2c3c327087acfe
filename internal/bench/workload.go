package bench

import (
	cryptorand "crypto/rand"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/scheduler"
)

// A Workload is an operation with a kind of input.
type Workload struct {
	Name string
	// Operation is its name in the vendor interface, if it has one.
	Operation string
	// Function, such as "C_Sign", and Mechanism are how the standard calls do it, if they can. The
	// input is then the sample's first, or its Message.
	Function  string
	Mechanism ck.Mechanism
	// Length is the default length of a message. It is zero if the input is not messages.
	Length int
	// Bytes has the rate given in bytes of the first input too.
	Bytes bool
	// Sample makes fresh input.
	Sample sampler
}

type sampler = func(t *Target, items, length int) (*Sample, error)

// A Sample is the input of one call, and the means to check its results.
type Sample struct {
	client.Batch
	// MechanismParam is the parameter for the standard calls.
	MechanismParam []byte
	// Message is the place in In of what the standard calls take.
	Message int
	// Signatures points into In, if the operation is a verification.
	Signatures *client.Column
	// Right reports whether another implementation agrees on an item, once Out is written.
	Right func(i int) bool
	// verifier is the public key that goes with the first of Keys, if the operation signs.
	verifier ck.Handle
}

var workloads = map[string]*Workload{}

// register adds workloads. It runs from init functions only.
func register(all ...*Workload) {
	for _, w := range all {
		workloads[w.Name] = w
	}
}

// Workloads lists them all, by name.
func Workloads() []*Workload {
	return slices.SortedFunc(maps.Values(workloads), func(a, b *Workload) int { return strings.Compare(a.Name, b.Name) })
}

// Named returns a workload, or nil.
func Named(name string) *Workload { return workloads[name] }

// Random returns a column of random items.
func Random(items, width int) client.Column {
	data := make([]byte, items*width)
	scheduler.Parallel(len(data), 1<<20, func(from, to int) {
		var seed [32]byte
		_, _ = cryptorand.Read(seed[:])
		_, _ = rand.NewChaCha8(seed).Read(data[from:to])
	})
	return client.Fixed(data, width)
}

// sample begins a sample with one key, or none.
func sample(items int, keys []ck.Handle, in ...client.Column) *Sample {
	return &Sample{Batch: client.Batch{Items: items, Keys: keys, In: in}}
}

// results runs another workload's sample once, for outputs that are this one's inputs.
func (t *Target) results(workload string, s *Sample) ([]client.Column, error) {
	w, way := Named(workload), Calls
	if t.vendor && w.Operation != "" {
		way = Vendor
	}
	err := callerOf(t.Session, w, s, way).call()
	return s.Out, err
}
