package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/bench"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

func newDemo() *cobra.Command {
	items := 1 << 20
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Sign and verify a large SM2 batch in a scratch token",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if items < 1 || items > mechanisms.MaxBatchItems {
				return usagef("--items goes from 1 to %d", mechanisms.MaxBatchItems)
			}
			settings, err := loadSettings()
			if err != nil {
				return err
			}
			// Left to itself, the library would work on the CPU until the card was ready.
			card := probeGPU(cmd)
			if scheduler.Close(); len(card.Workers) > 0 {
				settings.Backend = config.GPU
			}
			library, err := ownLibrary()
			if err != nil {
				return err
			}
			target, err := bench.Scratch(library, settings)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, target.Close()) }()
			return runDemo(cmd, target, items, card)
		},
	}
	cmd.Flags().IntVar(&items, "items", items, "the digests in the batch")
	return cmd
}

func runDemo(cmd *cobra.Command, target *bench.Target, items int, card gpu.Report) error {
	var results []*bench.Result
	text := ""
	for _, step := range []struct{ workload, verb string }{{"sm2-sign", "Signed"}, {"sm2-verify", "Verified"}} {
		cell := bench.Cell{Workload: bench.Named(step.workload), Way: bench.Twin, Items: items, Threads: 1, Duration: 2 * time.Second}
		measured, err := bench.Measure(cell, target)
		if err != nil {
			return err
		}
		r, backend := measured[0], "CPU"
		if r.GPUShare > 0.5 {
			backend = "GPU"
		}
		results = append(results, r)
		text += fmt.Sprintf("%s %s SM2 digests in %v on the %s: %s a second.\n",
			step.verb, humanize.Comma(int64(items)), r.Median.Round(10*time.Microsecond), backend, humanize.Comma(int64(r.Rate)))
	}
	text += "gmsm accepts a sample of the signatures, and a batch with a spoilt one is refused."
	if card.Reason != "" {
		text += "\nThe GPU is " + describeGPU(card)
	}
	return report(cmd, results, "%s", text)
}
