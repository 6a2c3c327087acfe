package pq

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

var items = flag.Int("items", 16, "the `number` of items in each batch")

// A trial is a session, and OpenSSL as the judge of its results.
type trial struct {
	*harness.Home
	*client.Session
	program string
	noise   *mathrand.Rand
}

func newTrial(t *testing.T) *trial {
	h := harness.Cheap(t)
	prefix := filepath.Dir(filepath.Dir(h.NewOpenSSL()))
	program := h.Compile("conformance/pq/testdata/judge.c", "-I"+prefix+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lcrypto")
	x := &trial{h, h.Client(), program, mathrand.New(mathrand.NewPCG(1, 2))}
	t.Cleanup(func() {
		counters, err := x.Session.Library.Counters()
		if h.Check(err); os.Getenv("WARPHSM_BACKEND") == "gpu" && (counters["gpu_items"] == 0 || counters["cpu_items"] > 0) {
			t.Errorf("the card did not do it all: %v", counters)
		}
	})
	return x
}

func (x *trial) value(key ck.Handle) []byte {
	value, err := x.Attribute(key, ck.Value)
	x.Check(err)
	return value
}

func (x *trial) run(operation string, key ck.Handle, in ...client.Column) *client.Batch {
	b := &client.Batch{Operation: operation, Items: *items, In: in}
	if key != 0 {
		b.Keys = []ck.Handle{key}
	}
	x.Check(x.Session.Run(b))
	return b
}

// judge returns the answers of judge.c to the records that the columns make, with a process for each core.
func (x *trial) judge(algorithm string, key ck.Handle, columns ...client.Column) []byte {
	cores, file := runtime.GOMAXPROCS(0), x.Write("key", x.value(key))
	answers, failures := make([][]byte, cores), make([]error, cores)
	var judges sync.WaitGroup
	for core := range cores {
		judges.Go(func() {
			records, size := new(bytes.Buffer), 0
			for _, c := range columns {
				size += c.Width
			}
			for i := *items * core / cores; i < *items*(core+1)/cores; i++ {
				for _, c := range columns {
					records.Write(c.At(i))
				}
			}
			command := x.Command(x.program, algorithm, file, strconv.Itoa(size))
			command.Stdin, command.Stderr = records, os.Stderr
			answers[core], failures[core] = command.Output()
		})
	}
	judges.Wait()
	x.Check(errors.Join(failures...))
	return slices.Concat(answers...)
}

func (x *trial) same(what string, got, want []byte) {
	if !bytes.Equal(got, want) {
		x.T.Errorf("OpenSSL disagrees on %s", what)
	}
}

// alter flips a bit among the last bytes of every other item.
func (x *trial) alter(c client.Column, last int) {
	for i := 1; i < *items; i += 2 {
		c.At(i)[c.Width-1-x.noise.IntN(last)] ^= 1 << x.noise.IntN(8)
	}
}

// eachSet runs a subtest with a new pair of each parameter set.
func eachSet(t *testing.T, generate ck.Mechanism, names []string, test func(x *trial, name string, public, private ck.Handle)) {
	x := newTrial(t)
	for i, name := range names {
		t.Run(name, func(sub *testing.T) {
			x.T = sub
			defer func() { x.T = t }()
			public, private, err := x.GenerateKeyPair(generate, ck.Template{ck.Ulong(ck.ParameterSet, i+1)}, ck.Template{ck.Sensitive.Bool(false), ck.Extractable.Bool(true)})
			x.Check(err)
			test(x, name, public, private)
		})
	}
}

func TestOpenSSLAgreesWithBatchesOfMLDSA(t *testing.T) {
	eachSet(t, ck.MLDSAKeyPairGen, []string{"ml-dsa-44", "ml-dsa-65", "ml-dsa-87"}, func(x *trial, name string, public, private ck.Handle) {
		messages := client.Fixed(make([]byte, 32**items), 32)
		rand.Read(messages.Data)
		signatures := x.run(name+"-sign", private, messages).Out[0]
		x.same("the signatures", make([]byte, *items), x.judge(name, public, messages, signatures))
		x.alter(signatures, 150) // about half of those are hints
		verdicts := x.judge(name, public, messages, signatures)
		x.same("the verdicts", x.run(name+"-verify", public, messages, signatures).Status, verdicts)
		x.same("the verdicts without a key", x.run(name+"-verify-public", 0, messages, signatures, client.Shared(x.value(public))).Status, verdicts)
	})
}

func TestOpenSSLAgreesWithBatchesOfMLKEM(t *testing.T) {
	eachSet(t, ck.MLKEMKeyPairGen, []string{"ml-kem-512", "ml-kem-768", "ml-kem-1024"}, func(x *trial, name string, public, private ck.Handle) {
		var ciphertexts client.Column
		for _, sent := range []*client.Batch{x.run(name+"-encapsulate", public), x.run(name+"-encapsulate-public", 0, client.Shared(x.value(public)))} {
			ciphertexts = sent.Out[0]
			x.same("the secrets of "+sent.Operation, sent.Out[1].Data, x.judge(name, private, ciphertexts))
		}
		x.alter(ciphertexts, ciphertexts.Width)
		x.same("the decapsulated secrets", x.run(name+"-decapsulate", private, ciphertexts).Out[0].Data, x.judge(name, private, ciphertexts))
	})
}
