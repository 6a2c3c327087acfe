package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/mechanisms/sm2"
)

func init() { register(groupUse, newSign, newVerify) }

// signatureFlags are the flags that sign and verify share.
type signatureFlags struct {
	format, each string
	signature    companion
}

func (f *signatureFlags) add(cmd *cobra.Command) {
	f.signature.derive = withSuffix(".sig")
	addChoice(cmd, &f.format, "format", "the signature's encoding (default der; with --each, der-hex for lines and raw for digest)", signatureFormats...)
	addChoice(cmd, &f.each, "each", "take FILE as a list, with a signature for each", eachLine, eachHexDigest, eachDigest)
}

func addSignerIDFlag(cmd *cobra.Command, more string) {
	cmd.Flags().String("id", "", "the SM2 signer `ID`, which may be '' (default "+sm2.DefaultID+")"+more)
}

const listHelp = `

With --each, FILE is a list of any length, whose items go to the GPU or all cores:
  line        a message on each line that is not blank, without its line ending
  hex-digest  a 32-byte digest in hex on each line; for SM2 it is e = SM3(Z || M)
  digest      32-byte digests end to end, with the raw signatures end to end`

func newSign() *cobra.Command {
	var flags signatureFlags
	cmd := &cobra.Command{
		Use:   "sign KEY FILE...",
		Short: "Sign files, or each item of a list",
		Long:  "Sign each FILE into FILE.sig. With - for FILE, sign standard input to standard output." + listHelp,
		Args:  arguments(2, anyNumber),
	}
	flags.add(cmd)
	flags.signature.flag = "output"
	addOutputFlag(cmd, &flags.signature.path, "write the signature to `FILE` (default: FILE.sig)")
	addSignerIDFlag(cmd, "")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, paths []string) error {
		scheme, call, err := signatureCall(cmd, k)
		if err != nil {
			return err
		}
		if flags.each != "" {
			return flags.runList(cmd, k, scheme, call, paths, (*signatureList).sign)
		}
		format := formatNamed(cmp.Or(flags.format, "der"))
		return eachFile(cmd, "signing", paths, &flags.signature, func(in *input, output string, result *fileResult) error {
			raw, err := k.sign(call, in)
			if err != nil {
				return err
			}
			return result.deliver(cmd, output, publicFile, format.appendSignature(nil, &scheme.layout, raw, nil))
		})
	})
}
