package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/sigfile"
)

// Under "sm9", the commands that take any kind of key describe only what they do with SM9's.

var sm9Help = map[string]string{
	"sign": `Sign each FILE into FILE.sig with a user key. With - for FILE, sign standard input to
standard output.` + messageListHelp,
	"verify": "Verify each FILE against FILE.sig, with the master public key and the signer's identity." + messageListHelp,
	"encrypt": `Encrypt each FILE, of up to 1 GiB, into FILE.enc, with the master public key and the
recipient's identity. The result is DER, as gmsm reads it; --format raw gives C1 || C3 || C2,
and --format gmssl the variant that GmSSL reads.` + messageListHelp,
}

func forSM9(cmd *cobra.Command) *cobra.Command {
	usages := map[string]string{
		"each":   "take FILE as a list, whose messages are: " + eachLine + ", " + eachHex,
		"format": "the signature's encoding (default der; with --each, der-hex): " + strings.Join(sigfile.Formats, ", "),
		"pubkey": "use the master public key in `FILE`, with no token and no argument for the key",
		"type":   "the kind of key in a --pubkey file that does not say: " + strings.Join(masterKindNames(), ", "),
	}
	switch cmd.Name() {
	case "sign":
		_ = cmd.Flags().MarkHidden("id")
	case "verify":
		usages["id"] = "the signer's `IDENTITY`"
	case "encapsulate":
		cmd.Use = "encapsulate MASTER"
	case "encrypt":
		usages["format"] = "the ciphertext's layout (default der): " + strings.Join(sm9Cipher.formats, ", ")
	}
	for name, usage := range usages {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			flag.Usage = usage
		}
	}
	cmd.Long = cmp.Or(sm9Help[cmd.Name()], cmd.Long)
	return cmd
}
