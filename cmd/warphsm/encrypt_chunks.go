package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/mechanisms"
)

// A chunker encrypts or decrypts the files that are too long to hold.
type chunker struct {
	// takes looks at the start of a file.
	takes func(start []byte) bool
	run   func(w io.Writer, r io.Reader) error
}

func gcmCall(mechanism ck.Mechanism, nonce, additional []byte) ck.Call {
	return ck.Call{Mechanism: mechanism, Param: ck.Flatten(&ck.GCMParams{IV: nonce, AAD: additional, TagBits: 8 * cipherfile.TagSize})}
}

// chunker returns nil for a key that takes only whole files.
func (k *key) chunker(use mechanisms.Use) *chunker {
	if k.kind().Type == ck.KeyMLKEM {
		return k.kemChunker(use)
	}
	mechanism := cipherSchemes[k.kind()].gcm
	crypt := func(out, nonce, additional, in []byte) (int, error) {
		op, err := k.start(use, gcmCall(mechanism, nonce, additional))
		if err != nil {
			return 0, err
		}
		defer op.End()
		return op.Final(out, in)
	}
	switch {
	case mechanism == 0:
		return nil
	case use == mechanisms.Decrypt:
		return &chunker{cipherfile.IsChunked, func(w io.Writer, r io.Reader) error { return k.explained(cipherfile.Open(w, r, crypt)) }}
	}
	return &chunker{
		func(start []byte) bool { return len(start) > cipherfile.ChunkSize },
		func(w io.Writer, r io.Reader) error { return cipherfile.Seal(w, r, crypt) },
	}
}

// peek returns the first bytes of the input, which are then read again.
func (in *input) peek(size int) ([]byte, error) {
	if in.size >= 0 {
		size = int(min(int64(size), in.size+1))
	}
	reader := bufio.NewReaderSize(in.ReadCloser, size)
	in.ReadCloser = struct {
		io.Reader
		io.Closer
	}{reader, in.ReadCloser}
	start, err := reader.Peek(size)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return start, err
}

// flushing starts each write on its way to the disk.
type flushing struct{ io.Writer }

func (w flushing) Write(data []byte) (int, error) {
	defer startFlush(w.Writer)
	return w.Writer.Write(data)
}

func (c *chunker) deliver(cmd *cobra.Command, in *input, output string, mode fs.FileMode, result *fileResult) error {
	switch {
	case output != standardStream:
		result.Output = output
	case wantsJSON(cmd):
		return errReportAndData
	case isTerminal(cmd.OutOrStdout()):
		return errors.New("the output is not for a terminal; name a file with -o")
	}
	return writeOutput(cmd, output, mode, func(w io.Writer) error { return c.run(flushing{w}, in) })
}
