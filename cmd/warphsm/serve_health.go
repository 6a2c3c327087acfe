package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/remote"
)

func newHealth() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Ask each server in WARPHSM_SERVER whether it would serve this client",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := config.LoadClient()
			if err != nil {
				return err
			} else if settings.Server == "" {
				return usagef("set WARPHSM_SERVER to unix:PATH, or to HOST:PORTs with commas between")
			}
			servers, err := remote.Health(settings)
			if err != nil {
				return err
			}
			err = reportTable(cmd, servers, "SERVER\tSTATE", func(s remote.ServerHealth) []any { return []any{s.Server, s.State} })
			if err == nil && slices.ContainsFunc(servers, func(s remote.ServerHealth) bool { return !s.Serving }) {
				return errors.New("not every server is serving")
			}
			return err
		},
	}
}
