package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
)

// maxCapsuleFile has room for the longest ML-KEM ciphertext in spaced hex.
const maxCapsuleFile = 16 << 10

// checkKEM checks the flags against the key.
func checkKEM(cmd *cobra.Command, k *key) error {
	switch kind := k.kind(); {
	case kind.Type == ck.KeyMLKEM && (cmd.Flags().Changed("id") || cmd.Flags().Changed("length")):
		return usagef("--id and --length are for SM9 keys")
	case kind.Type != ck.KeyMLKEM && !kind.IsSM9():
		return fmt.Errorf("a key of type %s does not encapsulate; ML-KEM and SM9 keys do", kind.Name)
	}
	return nil
}

func newEncapsulate() *cobra.Command {
	var flags secretFlags
	var identity, path string
	cmd := &cobra.Command{Use: "encapsulate KEY", Short: "Draw a secret that only one recipient can recover", Args: arguments(1, 1)}
	flags.add(cmd)
	cmd.Flags().Var(identityFlag{&identity}, "id", "the SM9 recipient's `IDENTITY`")
	requiredFlag(cmd, &path, "ciphertext", "write what the recipient needs to `FILE`")
	return withPublicKey(cmd, (*session).recipientKey, func(cmd *cobra.Command, k *key, _ []string) error {
		var secret, ciphertext []byte
		err := checkKEM(cmd, k)
		switch {
		case err != nil:
		case !k.kind().IsSM9():
			secret, ciphertext, err = k.encapsulate()
		case identity == "":
			err = errNoRecipient
		default:
			secret, ciphertext, err = k.encapsulateSM9(identity, flags.length)
			ciphertext = cipherfile.MarshalPoint(ciphertext)
		}
		if err != nil {
			return err
		}
		if err := writeFile(cmd, path, publicFile, ciphertext); err != nil {
			return err
		}
		return flags.emit(cmd, secret)
	})
}

var errNoRecipient = usagef("give the recipient's identity with --id")

func (k *key) encapsulateSM9(identity string, length uint32) (secret, point []byte, err error) {
	out, err := k.require("the identity is not valid", "sm9-encapsulate", lengthParam(length), []byte(identity))
	if err != nil {
		return nil, nil, err
	}
	return out[1], out[0], nil
}

func newDecapsulate() *cobra.Command {
	var flags secretFlags
	cmd := &cobra.Command{Use: "decapsulate KEY FILE", Short: "Recover an encapsulated secret", Args: arguments(2, 2)}
	flags.add(cmd)
	var each string
	addChoice(cmd, &each, "each", "take FILE as a list of ML-KEM ciphertexts, one on each line", eachHex)
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, args []string) error {
		if err := checkKEM(cmd, k); err != nil {
			return err
		} else if each != "" {
			return k.decapsulateList(cmd, args[0], flags.output)
		}
		secret, err := k.decapsulateFile(cmd, args[0], flags.length)
		if err != nil {
			return err
		}
		return flags.emit(cmd, secret)
	})
}

func (k *key) decapsulateFile(cmd *cobra.Command, path string, length uint32) ([]byte, error) {
	if !k.kind().IsSM9() {
		saved, err := readFile(cmd, path, maxCapsuleFile)
		if err != nil {
			return nil, err
		}
		return k.decapsulate(keyfile.Binary(saved))
	}
	point, err := readPoint(cmd, path)
	if err != nil {
		return nil, err
	}
	out, err := k.require("the ciphertext is not a point of the curve", "sm9-decapsulate", lengthParam(length), point)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// decapsulateList writes the secret of each ciphertext on that one's line.
func (k *key) decapsulateList(cmd *cobra.Command, path, output string) error {
	kind := k.kind()
	if kind.Type != ck.KeyMLKEM {
		return usagef("--each does not work with a key of type %s", kind.Name)
	}
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	ciphertexts := newLineSource(in, kind.Set.ResultSize, func(ciphertext, line []byte) error {
		if !textfile.ParseHex(ciphertext, line) {
			return fmt.Errorf("a ciphertext of %s is %d hex digits", kind.Name, 2*len(ciphertext))
		}
		return nil
	})
	p := &pipeline{cmd: cmd, in: in, what: "decapsulating", key: k, operation: kind.Name + "-decapsulate", sources: []source{ciphertexts}}
	return p.writeHex(output, privateFile, "secret")
}
