package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/server/wire"
)

func completeTokens(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	rows, _ := listTokens()
	return wire.Map(rows, func(row tokenRow) string { return printable(row.Label) }), cobra.ShellCompDirectiveNoFileComp
}

// completeKey offers labels for the first argument and files for the rest. It never logs in, since
// a stale PIN in the environment would use up a try at each press of the tab key.
func completeKey(cmd *cobra.Command, args []string, _ string) (labels []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 || cmd.Flags().Changed("pubkey") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if s, err := openToken(cmd); err == nil {
		defer s.Close()
		_ = s.eachObject(nil, func(o object) { labels = append(labels, printable(o.label())) }, ck.Label)
	}
	slices.Sort(labels)
	return slices.Compact(labels), cobra.ShellCompDirectiveNoFileComp
}

func kindNames(wanted func(*keyfile.Kind) bool) (names []string) {
	for _, kind := range keyfile.Kinds {
		if wanted(kind) {
			names = append(names, kind.Name)
		}
	}
	return names
}
