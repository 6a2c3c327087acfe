package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/keystore"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write an encrypted copy of a token, which may be in use",
		Long: `Write a token's keys, certificates and audit trail to FILE, encrypted under a password.
It needs no PIN. Using the restored keys takes both the password and the PIN of today.`,
		Args: arguments(1, 1),
	}
	addYesFlag(cmd)
	return onStoredToken(cmd, runBackup, password)
}

func runBackup(cmd *cobra.Command, tokens *store, s *session) error {
	path := cmd.Flags().Arg(0)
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
	err = writeOutput(cmd, path, privateFile, func(w io.Writer) error {
		return unhindered(w, func(w io.Writer) error { return tokens.Backup(s.slot, w, secret) })
	})
	if err != nil || path == standardStream {
		return err
	}
	return report(cmd, s.row(), "Wrote token %q, with %s, to %s.", s.info.Label, counted(s.info.Objects, "object"), printable(path))
}

// unhindered keeps write from waiting for whoever reads a pipe, as all the token's writers would.
func unhindered(w io.Writer, write func(io.Writer) error) error {
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return write(w)
		}
	}
	spool, err := os.CreateTemp("", "warphsm")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := cmp.Or(os.Remove(spool.Name()), write(spool)); err != nil {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(spool, 0, math.MaxInt64))
	return err
}

func newRestore() *cobra.Command {
	var label string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Add the token in a backup",
		Long:  "Add the token in a backup, with the PINs that it had then. No token is ever replaced.",
		Args:  arguments(1, 1),
	}
	cmd.Flags().StringVar(&label, "label", "", "give the token this `LABEL` (default: the one it had)")
	password.addFlag(cmd)
	return onStore(cmd, func(cmd *cobra.Command, tokens *store, args []string) error {
		if err := checkTokenLabel(label); err != nil && label != "" {
			return err
		}
		in, err := openInput(cmd, args[0])
		if err != nil {
			return err
		}
		defer in.Close()
		slot, err := restore(cmd, tokens, bufio.NewReader(in), label)
		if err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		s, err := openSlot(tokens, slot)
		if err != nil {
			return err
		}
		return report(cmd, s.row(), "Restored token %q, with %s, in slot %d.", s.info.Label, counted(s.info.Objects, "object"), slot)
	})
}

func restore(cmd *cobra.Command, tokens *store, in *bufio.Reader, label string) (slot uint64, err error) {
	// The first bytes tell a file of another kind, before anyone types a password for it.
	if start, _ := in.Peek(16); !keystore.IsBackup(start) {
		return 0, keystore.ErrNotBackup
	}
	secret, err := password.read(cmd)
	if err != nil {
		return 0, err
	}
	defer clear(secret)
	return tokens.Restore(in, secret, label)
}
