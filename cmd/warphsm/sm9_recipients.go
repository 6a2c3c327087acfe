package main

import (
	"bytes"
	"errors"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/der"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/mechanisms/eckey"
)

// A recipientSource is the second column of a list of identities: each device's SM2 public key.
type recipientSource struct {
	lineSource
	// tails has the ends of the lines that identities have been read from, for each chunk.
	tails chan textfile.Lines
}

// newDeviceSources reads lines of an identity, a tab and a public key in hex.
func newDeviceSources(in *input) []source {
	identities := newIdentitySource(in)
	identities.recipients = &recipientSource{
		lineSource{name: in.name, width: 2 * eckey.SM2.Size, parse: parseRecipient}, make(chan textfile.Lines, chunksInFlight),
	}
	return []source{identities, identities.recipients}
}

// split cuts each line down to its identity, and keeps the rest.
func (s *recipientSource) split(lines *items) {
	tails := make([]batch.Span, lines.count)
	for i, span := range lines.saved.Spans {
		identity, tail, _ := bytes.Cut(lines.saved.At(i), []byte{'\t'})
		tails[i] = batch.Span{Offset: span.Offset + span.Length - len(tail), Length: len(tail)}
		lines.saved.Spans[i].Length = len(bytes.TrimSpace(identity))
	}
	s.tails <- textfile.Lines{Column: batch.Ragged(lines.saved.Data, tails), Numbers: lines.saved.Numbers}
}

func (s *recipientSource) read(into *items, _ int) error {
	into.saved = <-s.tails
	into.count = len(into.saved.Spans)
	return nil
}

func parseRecipient(point, text []byte) error {
	encoded, err := keyfile.DecodeHex(text)
	if err != nil || len(encoded) == 0 {
		return errors.New("a line is an identity, a tab, and an SM2 public key in hex, as 'warphsm pubkey --format hex' writes it")
	}
	if len(encoded) == len(point) {
		encoded = der.Uncompressed(encoded)
	}
	parsed, err := eckey.SM2.ParsePoint(eckey.SM2.Decompress(encoded))
	if copy(point, parsed); err != nil {
		return errors.New("the public key is not a point of the SM2 curve")
	}
	return nil
}
