package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/sigfile"
	sm2 "github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// signatureFlags are the flags that sign and verify share.
type signatureFlags struct {
	format, each string
	signature    companion
}

func (f *signatureFlags) add(cmd *cobra.Command) {
	f.signature.derive = withSuffix(".sig")
	addChoice(cmd, &f.format, "format", "the signature's encoding (default der; with --each, der-hex for lines and raw for digest)", sigfile.Formats...)
	addChoice(cmd, &f.each, "each", "take FILE as a list, with a signature for each", eachLine, eachHex, eachHexDigest, eachDigest)
}

func addSignerIDFlag(cmd *cobra.Command, more string) {
	cmd.Flags().String("id", "", "the SM2 signer `ID`, which may be '' (default "+sm2.DefaultID+")"+more)
}

const listHelp = `

With --each, FILE is a list of any length, whose items go to the GPU or all cores:
  line        a message on each line that is not blank, without its line ending
  hex         a message in hex on each line
  hex-digest  a digest in hex on each line; for SM2 it is e = SM3(Z || M)
  digest      digests end to end, with the raw signatures end to end
A digest is as long as the curve's numbers: 32 bytes for 256 bits. For RSA it is SHA-256.`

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
		return flags.sign(cmd, k, scheme, call, paths)
	})
}

func (f *signatureFlags) sign(cmd *cobra.Command, k *key, scheme *sigfile.Scheme, call ck.Call, paths []string) error {
	if f.each != "" {
		return f.runList(cmd, k, scheme, call, paths, (*signatureList).sign)
	}
	format := sigfile.FormatNamed(cmp.Or(f.format, "der"))
	return eachFile(cmd, "signing", paths, &f.signature, func(in *input, output string, result *fileResult) error {
		raw, err := k.sign(call, in)
		if err != nil {
			return err
		}
		return result.deliver(cmd, output, publicFile, format.Append(nil, &scheme.Layout, raw, nil))
	})
}

// signatureCall returns the key's scheme and the call for one message, under the ID that --id gives.
func signatureCall(cmd *cobra.Command, k *key) (*sigfile.Scheme, ck.Call, error) {
	kind := k.kind()
	scheme := sigfile.SchemeOf(kind)
	if scheme == nil && sigfile.MACOf(kind, "") != nil {
		return nil, ck.Call{}, fmt.Errorf("a key of type %s has no signatures; see 'warphsm mac'", kind.Name)
	} else if scheme == nil {
		return nil, ck.Call{}, fmt.Errorf("a key of type %s has no signatures", kind.Name)
	}
	call := ck.Call{Mechanism: scheme.Mechanism, Param: scheme.Param}
	id, _ := cmd.Flags().GetString("id")
	switch given := cmd.Flags().Changed("id"); {
	case kind == keyfile.SM9Sign && k.class() == ck.ClassPrivateKey:
		return nil, call, errMasterKey
	case kind == keyfile.SM9Sign && id == "":
		return nil, call, usagef("give the signer's identity with --id")
	case kind == keyfile.SM9Sign:
		call.Param = []byte(id)
		return scheme, call, checkIdentity(call.Param)
	case kind == keyfile.SM2 && given:
		call.Param = append([]byte{}, id...)
	case given:
		return nil, call, usagef("a key of type %s takes no --id", kind.Name)
	}
	return scheme, call, nil
}
