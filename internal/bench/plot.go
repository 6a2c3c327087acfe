package bench

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// Plot draws throughput against latency, with a line through the batch sizes of each workload.
// The path's extension, such as .svg or .png, gives the format.
func Plot(path string, results []*Result) error {
	var names []string
	lines := map[string]plotter.XYs{}
	mixed := slices.ContainsFunc(results, func(r *Result) bool { return r.Library != results[0].Library || r.Threads != results[0].Threads })
	for _, r := range results {
		name := r.Workload
		if mixed {
			name += fmt.Sprintf(", %s, threads: %d", r.Library, r.Threads)
		}
		if lines[name] == nil {
			names = append(names, name)
		}
		lines[name] = append(lines[name], plotter.XY{X: r.Median.Seconds() * 1000, Y: r.Rate})
	}
	var series []any
	for _, name := range names {
		series = append(series, name, lines[name])
	}
	p := plot.New()
	p.Add(plotter.NewGrid())
	p.Legend.Left, p.Legend.Top, p.Legend.XOffs = true, true, vg.Centimeter/2
	if err := plotutil.AddLinePoints(p, series...); err != nil {
		return err
	}
	p.X.Label.Text, p.Y.Label.Text = "median latency of a call (ms)", "items a second"
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
		axis.Min, axis.Max = math.Pow(10, math.Floor(math.Log10(axis.Min))), math.Pow(10, math.Floor(math.Log10(axis.Max))+1)
	}
	return p.Save(24*vg.Centimeter, 16*vg.Centimeter, path)
}
