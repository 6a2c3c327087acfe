package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/server/wire"
)

type statusReport struct {
	Version string `json:"version"`
	Home    string `json:"home"`
	Server  string `json:"server,omitempty"`
	// InUse says whether large batches on this machine go to a GPU.
	InUse  bool       `json:"gpu_in_use"`
	GPU    gpu.Report `json:"gpu"`
	Tokens []tokenRow `json:"tokens"`
}

func newStatus() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the tokens, and whether the GPU is in use and if not, why",
		Args:  arguments(0, 0),
		RunE:  runStatus,
	}
}

func runStatus(cmd *cobra.Command, _ []string) error {
	settings, err := loadClientSettings()
	if err != nil {
		return err
	}
	status := statusReport{Version: version, Home: settings.Home, Server: settings.Server}
	if status.Tokens, err = listTokens(); err != nil {
		return err
	}
	if settings.Server == "" {
		status.GPU = probeGPU(cmd)
	} else {
		status.GPU.Reason = "batches run on the server, which decides"
	}
	status.InUse = len(status.GPU.Workers) > 0
	tokens := wire.Map(status.Tokens, func(row tokenRow) string { return fmt.Sprintf("%q (%s)", row.Label, row.State) })
	return report(cmd, status, "Version:  %s\nHome:     %s\nTokens:   %s%s\nBack end: %s\nGPU:      %s", version, settings.Home,
		cmp.Or(strings.Join(tokens, ", "), "none"), prefixed(" on ", settings.Server), settings.Backend, describeGPU(status.GPU))
}

// probeGPU is gpu.Probe, and says so if that takes long.
func probeGPU(cmd *cobra.Command) gpu.Report {
	probed := make(chan gpu.Report)
	go func() { probed <- gpu.Probe() }()
	select {
	case report := <-probed:
		return report
	case <-time.After(5 * time.Second):
		cmd.PrintErrln("Waiting for the GPU. The first time, its driver may take a minute to compile the kernels.")
		return <-probed
	}
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func describeGPU(r gpu.Report) string {
	if len(r.Workers) == 0 {
		return "not in use: " + r.Reason
	}
	var cards []string
	for _, worker := range r.Workers {
		cards = append(cards, fmt.Sprintf("%s (device %d)", worker.Name, worker.Device))
	}
	return "in use: " + strings.Join(cards, ", ") + prefixed("; last failure: ", r.Reason)
}
