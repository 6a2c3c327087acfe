package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/sigfile"
	"github.com/warphsm/warphsm/server/wire"
)

func newMAC() *cobra.Command {
	var algorithm string
	var verify bool
	names := wire.Map(sigfile.MACs, func(m *sigfile.Scheme) string { return m.Messages })
	flags := signatureFlags{format: "raw-hex", signature: companion{flag: "tag", derive: withSuffix(".mac")}}
	cmd := &cobra.Command{
		Use:   "mac KEY FILE...",
		Short: "Compute or verify the MACs of files, or of each item of a list",
		Long:  "Write the MAC of each FILE to FILE.mac, or with --verify, check it against that." + messageListHelp,
		Args:  arguments(2, anyNumber),
	}
	cmd.Flags().BoolVar(&verify, "verify", false, "check the MACs")
	addChoice(cmd, &algorithm, "algorithm", "the MAC (default: the first for the key's type)", names...)
	addChoice(cmd, &flags.format, "format", "its encoding", slices.DeleteFunc(slices.Clone(sigfile.Formats), func(name string) bool { return strings.HasPrefix(name, "der") })...)
	addChoice(cmd, &flags.each, "each", "take FILE as a list, with a MAC for each", eachLine, eachHex)
	cmd.Flags().StringVar(&flags.signature.path, "tag", "", "the MAC's `FILE` (default: FILE.mac)")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, paths []string) error {
		scheme := sigfile.MACOf(k.kind(), algorithm)
		if scheme == nil {
			return fmt.Errorf("a key of type %s has no %s", k.kind().Name, cmp.Or(algorithm, "MAC"))
		}
		if verify {
			return flags.verify(cmd, k, scheme, ck.Call{Mechanism: scheme.Mechanism}, paths)
		}
		return flags.sign(cmd, k, scheme, ck.Call{Mechanism: scheme.Mechanism}, paths)
	})
}
