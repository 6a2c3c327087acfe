// Command warphsm runs tokens through their whole life, and signs, verifies and encrypts with
// their keys.
//
// A subcommand is one file, which newRoot lists, and its test is a script in testdata/script.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/erase/require"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitSignalled, with a signal's number added, is what a shell reports for that signal.
	exitSignalled = 128
)

// version also names the packages.
const version = "0.2.0"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "warphsm",
		Short:         "Manage WarpHSM tokens and use their keys",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Bool("json", false, "print results as JSON")
	root.SetFlagErrorFunc(explainFlagError)
	add := func(heading string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: heading, Title: heading + ":"})
		for _, command := range commands {
			command.GroupID = heading
		}
		root.AddCommand(commands...)
	}
	add("Tokens", newInit(), newToken(), newPINCommand(), newBackup(), newRestore(), newMigrate(), newAudit())
	add("Keys", newKeygen(), newImport(), newKeyExport(), newPubkey(), newCSR(), newList(), newRename(), newRestrict(), newDelete(), newSDF())
	add("Using keys", newSign(), newVerify(), newEncrypt(), newDecrypt(), newMAC(), newEncapsulate(), newDecapsulate(), newCMS(), newSM9())
	add("Network service", newServe(), newCerts(), newHealth(), newMove())
	add("Tools", newStatus(), newDoctor(), newHash(), newBench(), newDemo(), newPairing())
	root.SetHelpCommandGroupID("Tools")
	root.SetCompletionCommandGroupID("Tools")
	return root
}

// parent returns a command that only holds others. Unlike cobra's default, it fails on a
// misspelt one.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  showHelp,
	}
	command.AddCommand(children...)
	return command
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// usageError marks a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func explainFlagError(cmd *cobra.Command, err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "unknown flag: --")
	if unknown && cmd.Flags().Lookup(name+"-file") != nil {
		return usagef("--%s does not exist, because other users can read a command line; use --%[1]s-file", name)
	}
	return usageError{err}
}

// isMisused repeats the checks whose errors cobra does not mark.
func isMisused(cmd *cobra.Command) bool {
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()) != nil
}

func main() {
	require.Erasing()
	execute()
}

func execute() {
	// A closed pipe then fails the write, and the command ends in good order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	cmd, err := newRoot().ExecuteC()
	catalog.Close()
	if err == nil {
		return
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == os.Stdout.Name() && errors.Is(failed, syscall.EPIPE) {
		os.Exit(exitSignalled + int(syscall.SIGPIPE))
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if line != "" {
			fmt.Fprintln(os.Stderr, "warphsm:", line)
		}
	}
	if errors.As(err, new(usageError)) || !cmd.Runnable() || isMisused(cmd) {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		os.Exit(exitUsage)
	}
	os.Exit(exitFailure)
}
