package main

import (
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
)

func newPubkey() *cobra.Command {
	output, format := standardStream, "pem"
	cmd := &cobra.Command{Use: "pubkey KEY", Short: "Export the public half of a key", Args: arguments(1, 1)}
	addOutputFlag(cmd, &output, "write to `FILE`")
	addChoice(cmd, &format, "format", "the form, where hex is the bare point or key", "pem", "der", "hex")
	return withKey(cmd, (*session).publicKey, func(cmd *cobra.Command, k *key, _ []string) error {
		if k.class() == ck.ClassSecretKey {
			return fmt.Errorf("%q is a secret key, which has no public half", k.label())
		}
		der, label, err := keyfile.PublishPublic(k.Template)
		if err != nil {
			return err
		}
		if format != "hex" {
			return emitDER(cmd, output, publicFile, format, label, der)
		}
		point := keyfile.Point(k.Template)
		if point == nil && k.class() == ck.ClassPublicKey && k.kind().Type != ck.KeyRSA {
			point = k.Bytes(ck.Value)
		} else if point == nil {
			return usagef("a key of type %s is not a point; choose pem or der", k.kind().Name)
		}
		return emit(cmd, output, publicFile, []byte(hex.EncodeToString(point)+"\n"))
	})
}

func emitDER(cmd *cobra.Command, output string, mode fs.FileMode, format, label string, der []byte) error {
	if format == "pem" {
		der = pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})
	}
	return emit(cmd, output, mode, der)
}
