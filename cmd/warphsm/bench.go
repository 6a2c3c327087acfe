package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/bench"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/mechanisms"
)

type benchOptions struct {
	sizes, threads      []int
	length              int
	duration            time.Duration
	way                 string
	module, token, plot string
	alone, eachBackend  bool
}

func newBench() *cobra.Command {
	var names []string
	for _, w := range bench.Workloads() {
		names = append(names, w.Name)
	}
	o := &benchOptions{way: string(bench.Best)}
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD... | all]",
		Short: "Time operations by batch size and thread count",
		Long: "Time operations through libwarphsm.so in a scratch token, and beside it any other PKCS#11 library.\n" +
			"A sample of the results is checked with gmsm or Go's standard library.\n\n" +
			"Workloads (default: sm2-sign sm2-verify p256-sign p256-verify sm3):\n  " + strings.Join(names, "\n  "),
		Example: "  warphsm bench sm2-sign --sizes 1,1000,4194304 --threads 1,8 --plot sign.svg\n" +
			"  warphsm bench p256-sign --module /usr/lib/softhsm/libsofthsm2.so --token old",
		Args:      cobra.OnlyValidArgs,
		ValidArgs: append(names, "all"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"sm2-sign", "sm2-verify", "p256-sign", "p256-verify", "sm3"}
			} else if slices.Contains(args, "all") {
				args = names
			}
			return o.run(cmd, args)
		},
	}
	f := cmd.Flags()
	f.IntSliceVar(&o.sizes, "sizes", []int{1, 1000, 100_000}, "the items in a call")
	f.IntSliceVar(&o.threads, "threads", []int{1}, "the threads that call at once")
	f.IntVar(&o.length, "length", 0, "the bytes of a message (default: the workload's own)")
	f.DurationVar(&o.duration, "duration", 2*time.Second, "how long each row runs")
	addChoice(cmd, &o.way, "via", "the interface", "best", "calls", "twin", "stream", "vendor", "shared")
	f.StringVar(&o.module, "module", "", "also time the PKCS#11 library at `PATH`")
	f.StringVar(&o.token, "token", "", "the `LABEL` of that library's token, on which nothing is stored")
	f.BoolVar(&o.alone, "alone", false, "time only that library")
	f.BoolVar(&o.eachBackend, "each-backend", false, "time the back ends cpu, gpu and auto, in turns")
	f.StringVar(&o.plot, "plot", "", "draw throughput against latency in `FILE` (.svg, .png or .pdf)")
	userPIN.addFlag(cmd)
	cmd.MarkFlagsRequiredTogether("module", "token")
	cmd.MarkFlagsMutuallyExclusive("alone", "each-backend")
	return cmd
}

func (o *benchOptions) check() error {
	switch {
	case slices.Min(o.sizes) < 1 || slices.Max(o.sizes) > mechanisms.MaxBatchItems:
		return usagef("--sizes go from 1 to %d", mechanisms.MaxBatchItems)
	case slices.Min(o.threads) < 1 || slices.Max(o.threads) > 1024:
		return usagef("--threads go from 1 to 1024")
	case o.length < 0 || o.length > 1<<30 || o.duration <= 0:
		return usagef("--length goes from 1 to 1 GiB, and --duration must be positive")
	case o.alone && o.module == "":
		return usagef("--alone needs --module")
	case o.plot != "" && !slices.Contains([]string{".svg", ".png", ".pdf"}, strings.ToLower(filepath.Ext(o.plot))):
		return usagef("the name after --plot must end in .svg, .png or .pdf")
	}
	return nil
}

func (o *benchOptions) run(cmd *cobra.Command, names []string) error {
	if err := o.check(); err != nil {
		return err
	}
	var groups [][]opener
	if o.module != "" {
		pin, err := userPIN.read(cmd)
		if err != nil {
			return err
		}
		groups = append(groups, []opener{func() (*bench.Target, error) { return bench.Open(o.module, o.token, string(pin)) }})
	}
	if !o.alone {
		own, err := o.ownTargets()
		if err != nil {
			return err
		}
		groups = append(groups, own)
	}
	results, err := measureAll(cmd, groups, o.cells(names))
	switch {
	case o.eachBackend && ck.Code(err) == ck.DeviceError:
		return fmt.Errorf("%w: --each-backend needs a GPU, and warphsm doctor says why there is none", err)
	case err != nil:
		return err
	case len(results) == 0:
		return errors.New("no library offers these workloads at these sizes through this interface")
	}
	slices.SortStableFunc(results, func(a, b *bench.Result) int { return slices.Index(names, a.Workload) - slices.Index(names, b.Workload) })
	err = reportTable(cmd, results, "WORKLOAD\tLIBRARY\tVIA\tITEMS\tTHREADS\tITEMS/S\tBYTES/S\tMEDIAN\tP99\tON GPU", benchCells)
	if err != nil || o.plot == "" {
		return err
	}
	return bench.Plot(o.plot, results)
}

func (o *benchOptions) cells(names []string) (cells []bench.Cell) {
	for _, name := range names {
		for _, threads := range o.threads {
			for _, items := range o.sizes {
				cells = append(cells, bench.Cell{
					Workload: bench.Named(name), Way: bench.Way(o.way), Items: items, Threads: threads, Length: o.length, Duration: o.duration,
				})
			}
		}
	}
	return cells
}

type opener func() (*bench.Target, error)

func (o *benchOptions) ownTargets() (own []opener, err error) {
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	path, err := ownLibrary()
	if err != nil {
		return nil, err
	}
	if !o.eachBackend {
		return []opener{func() (*bench.Target, error) { return bench.Scratch(path, settings) }}, nil
	}
	if settings.GPU.Program == "" { // a copy of the library has none beside it
		if settings.GPU.Program, err = gpu.InstalledProgram(); err != nil {
			return nil, err
		}
	}
	for _, backend := range []config.Backend{config.CPU, config.GPU, config.Auto} {
		each := *settings
		each.Backend = backend
		own = append(own, func() (*bench.Target, error) { return bench.ScratchCopy(path, &each) })
	}
	return own, nil
}

// measureAll takes one group of libraries after another.
func measureAll(cmd *cobra.Command, groups [][]opener, cells []bench.Cell) (results []*bench.Result, err error) {
	bar := newProgress(cmd, "measuring", int64(len(groups)*len(cells)))
	defer bar.Close()
	for _, group := range groups {
		more, err := measureGroup(group, cells, func() { _ = bar.Add(1) })
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// measureGroup leaves out the cells that the libraries cannot serve.
func measureGroup(group []opener, cells []bench.Cell, advance func()) (results []*bench.Result, err error) {
	targets, names := make([]*bench.Target, len(group)), make([]string, len(group))
	for i, open := range group {
		if targets[i], err = open(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, targets[i].Close()) }()
		names[i] = targets[i].Name
	}
	for _, cell := range cells {
		more, err := bench.Measure(cell, targets...)
		if err != nil && !errors.Is(err, bench.ErrUnsupported) {
			return nil, fmt.Errorf("%s: %w", strings.Join(names, ", "), err)
		}
		results = append(results, more...)
		advance()
	}
	return results, nil
}

func benchCells(r *bench.Result) []any {
	byteRate := "-"
	if r.ByteRate > 0 {
		byteRate = humanize.SIWithDigits(r.ByteRate, 2, "B")
	}
	return []any{
		r.Workload, r.Library, r.Way, r.Items, r.Threads, humanize.SIWithDigits(r.Rate, 2, ""), byteRate,
		humanize.SIWithDigits(r.Median.Seconds(), 1, "s"), humanize.SIWithDigits(r.Tail.Seconds(), 1, "s"), fmt.Sprintf("%.0f%%", 100*r.GPUShare),
	}
}

// ownLibrary returns the library that was built or installed with this command.
func ownLibrary() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, folder := range []string{".", "../lib"} {
		path := filepath.Join(filepath.Dir(self), folder, "libwarphsm.so")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no libwarphsm.so beside %s (make builds it)", self)
}
