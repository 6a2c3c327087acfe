package sdf

import (
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var (
	peer       = flag.String("peer", "", "also time the SDF `library` at this path")
	peerFolder = flag.String("peer-folder", "", "run it in this `folder`; its index 1 needs the password \"sesame 1\"")
)

// best has programs take turns, and returns the highest rate of each.
func (d *device) best(programs ...func() string) []float64 {
	rates := make([]float64, len(programs))
	for range 7 {
		for i, program := range programs {
			rates[i] = max(rates[i], harness.Must(strconv.ParseFloat(strings.TrimSpace(program()), 64)))
		}
	}
	return rates
}

func (d *device) timer() func(library, operation string, threads int) func() string {
	program := d.Compile("conformance/sdf/testdata/rate.c")
	return func(library, operation string, threads int) func() string {
		return func() string {
			folder := d.Work
			if library == *peer {
				folder = *peerFolder
			}
			return d.Run("env", "--chdir", folder, program, library, operation, strconv.Itoa(threads))
		}
	}
}

// BenchmarkSignature compares SDF_InternalSign_ECC with C_SignInit and C_Sign.
func BenchmarkSignature(b *testing.B) {
	const target = 1.2
	d := newDevice(b)
	d.Warphsm("keygen", "direct")
	timer := d.timer()
	for threads := 1; threads <= runtime.NumCPU(); threads *= 2 {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			rates := d.best(timer(d.Library, "direct", threads), timer(harness.Built(b, "libwarphsm-sdf.so"), "sign", threads))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rates[0], "direct/s")
			b.ReportMetric(rates[1], "sdf/s")
			b.ReportMetric(rates[0]/rates[1], "cost")
			if rates[0]/rates[1] > target {
				b.Errorf("an SDF signature costs %.2f times a direct one", rates[0]/rates[1])
			}
		})
	}
}

func BenchmarkCalls(b *testing.B) {
	d := newDevice(b)
	timer := d.timer()
	for _, operation := range strings.Fields("sign right-sign verify external-verify encrypt decrypt pair key-epk key-isk sm3-64 sm3-4096 cbc-64 cbc-4096") {
		b.Run(operation, func(b *testing.B) {
			programs := []func() string{timer(harness.Built(b, "libwarphsm-sdf.so"), operation, 1)}
			if *peer != "" {
				programs = append(programs, timer(*peer, operation, 1))
			}
			b.ReportMetric(0, "ns/op")
			for i, rate := range d.best(programs...) {
				b.ReportMetric(rate, []string{"ours/s", "peer/s"}[i])
			}
		})
	}
}
