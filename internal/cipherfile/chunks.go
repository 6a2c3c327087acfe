package cipherfile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A long file is a header and then chunks, each under GCM with the header as its associated data. The header
// is Magic and a random nonce, whose last 8 bytes are XORed with each chunk's big-endian number. Every chunk but
// the last is full, and the last never is, so a file cannot lose its end unnoticed.

// The sizes of the parts.
const (
	ChunkSize = 1 << 20
	NonceSize = 12
	TagSize   = 16
)

// Magic begins a file of chunks.
const Magic = "WarpHSM\x01"

// ErrCutOff is the error for a file that ends where a chunk should begin.
var ErrCutOff = errors.New("the file is cut off")

// A GCM encrypts or decrypts one chunk into out, which has room for it, and returns the length.
type GCM func(out, nonce, additional, in []byte) (int, error)

// Seal encrypts all of r.
func Seal(w io.Writer, r io.Reader, seal GCM) error {
	header := append([]byte(Magic), make([]byte, NonceSize)...)
	_, _ = rand.Read(header[len(Magic):])
	if _, err := w.Write(header); err != nil {
		return err
	}
	return eachChunk(w, r, header, 0, seal)
}

// Open undoes Seal. It writes each chunk once that has proved sound, so an error may follow some output.
func Open(w io.Writer, r io.Reader, open GCM) error {
	header := make([]byte, len(Magic)+NonceSize)
	if _, err := fill(header, r, len(header)); err != nil {
		return err
	}
	return eachChunk(w, r, header, TagSize, open)
}

// IsChunked reports whether a file begins as those of Seal do.
func IsChunked(start []byte) bool { return bytes.HasPrefix(start, []byte(Magic)) }

// eachChunk takes chunks that have overhead bytes beside their data.
func eachChunk(w io.Writer, r io.Reader, header []byte, overhead int, crypt GCM) error {
	in, out := make([]byte, ChunkSize+overhead), make([]byte, ChunkSize+TagSize)
	defer clear(in)
	defer clear(out)
	for number, n := uint64(0), len(in); n == len(in); number++ {
		var err error
		if n, err = fill(in, r, overhead); err != nil {
			return err
		}
		nonce := slices.Clone(header[len(Magic):])
		binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^number)
		size, err := crypt(out, nonce, header, in[:n])
		if err != nil {
			return err
		}
		if _, err := w.Write(out[:size]); err != nil {
			return err
		}
	}
	return nil
}

// fill reads as much as fits or is left, which must be at least so many bytes.
func fill(buffer []byte, r io.Reader, least int) (int, error) {
	n, err := io.ReadFull(r, buffer)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return 0, err
	case n < least:
		return 0, ErrCutOff
	}
	return n, nil
}
