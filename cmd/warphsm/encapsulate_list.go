package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/textfile"
)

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
	total, err := p.writeTo(output, privateFile, func(c *chunk) ([]byte, error) {
		secrets := &c.call.Out[0]
		// With room for the blank lines too, growing leaves no copy of a secret behind.
		size := 2*len(c.results) + c.number(c.count()-1) - c.before
		return c.toLines(size, func(text []byte, i int) ([]byte, error) { return appendHexLine(text, secrets.At(i)), nil })
	})
	if err != nil {
		return err
	}
	return reportTally(cmd, output, "secret", total)
}
