package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/token"
)

func init() { register(groupTokens, newBackup, newRestore) }

// local returns the provider, unless its tokens are on a server.
func local(provider token.Provider) (*token.Local, error) {
	tokens, ok := provider.(*token.Local)
	if !ok {
		return nil, errors.New("this works on a token's own store: run it on the server, without WARPHSM_SERVER")
	}
	return tokens, nil
}

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write an encrypted copy of a token, which may be in use",
		Long: `Write a token's keys, certificates and audit trail to FILE, encrypted under a password.
It needs no PIN. Using the restored keys takes both the password and the PIN of today.`,
		Args: arguments(1, 1),
	}
	addYesFlag(cmd)
	return onToken(cmd, runBackup, password)
}

func runBackup(cmd *cobra.Command, s *session, args []string) error {
	path := args[0]
	tokens, err := local(s.provider)
	if err != nil {
		return err
	}
	if path == standardStream && (wantsJSON(cmd) || isTerminal(cmd.OutOrStdout())) {
		return usagef("a backup is not text, so name a file")
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if err := confirm(cmd, "the file %q", path); err != nil {
			return err
		}
	}
	secret, err := password.choose(cmd)
	if err != nil {
		return err
	}
	defer clear(secret)
	err = writeOutput(cmd, path, privateFile, func(w io.Writer) error { return tokens.Backup(s.slot, w, secret) })
	if err != nil || path == standardStream {
		return err
	}
	return report(cmd, s.row(), "Wrote token %q, with %s, to %s.", s.info.Label, counted(s.info.Objects, "object"), printable(path))
}

func newRestore() *cobra.Command {
	var label string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Add the token in a backup",
		Long:  "Add the token in a backup, with the PINs that it had then. No token is ever replaced.",
		Args:  arguments(1, 1),
		RunE:  func(cmd *cobra.Command, args []string) error { return runRestore(cmd, args[0], label) },
	}
	cmd.Flags().StringVar(&label, "label", "", "give the token this `LABEL` (default: the one it had)")
	password.addFlag(cmd)
	return cmd
}

func runRestore(cmd *cobra.Command, path, label string) error {
	if label != "" {
		if err := checkTokenLabel(label); err != nil {
			return err
		}
	}
	provider, err := openProvider()
	if err != nil {
		return err
	}
	defer provider.Close()
	s := &session{provider: provider}
	if s.slot, err = restore(cmd, provider, path, label); err != nil {
		return err
	}
	if s.Token, err = provider.Open(s.slot); err != nil {
		return err
	}
	if s.info, err = s.Info(); err != nil {
		return err
	}
	return report(cmd, s.row(), "Restored token %q, with %s, in slot %d.", s.info.Label, counted(s.info.Objects, "object"), s.slot)
}

func restore(cmd *cobra.Command, provider token.Provider, path, label string) (slot uint64, err error) {
	tokens, err := local(provider)
	if err != nil {
		return 0, err
	}
	in, err := openInput(cmd, path)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	secret, err := password.read(cmd)
	if err != nil {
		return 0, err
	}
	defer clear(secret)
	if slot, err = tokens.Restore(in, secret, label); err != nil {
		return 0, fmt.Errorf("%s: %w", in.name, err)
	}
	return slot, nil
}
