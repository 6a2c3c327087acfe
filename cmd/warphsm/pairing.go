package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/textfile"
	"github.com/warphsm/warphsm/mechanisms/eta"
	"github.com/warphsm/warphsm/scheduler"
)

const (
	// A line of input and a line of output both hold four numbers.
	pairingLineSize = eta.PairingSize
	// Rounds of lines grow while they pass quickly: the processor then prints as it goes, and a GPU
	// gets enough to fill it several times.
	firstPairingRound, largestPairingRound = 64, 32 * 33 * 128
	quickPairingRound                      = time.Second
)

func newPairing() *cobra.Command {
	var random uint32
	command := &cobra.Command{
		Use:   "pairing {FILE | --random N}",
		Short: "Compute eta-T pairings over F(2^1223), for research only",
		Long: `Compute the eta-T pairing on y² + y = x³ + x over F(2^1223).

This curve is not secure. Discrete logarithms in fields of small characteristic
have become far easier, so it no longer gives the 128 bits once claimed for it.
No key type or mechanism uses it. It is here for research and to check old data.

Each line of FILE (- is standard input) holds four hex numbers, xP yP xQ yQ, in
which bit i is the coefficient of x^i. For each, the command prints the pairing's
coefficients of 1, u, v and uv. For a bad line it prints "invalid", names the
cause on standard error, goes on, and exits with status 1.`,
		Example: "  warphsm pairing --random 1000 >points.txt\n  warphsm pairing points.txt",
		RunE: func(cmd *cobra.Command, args []string) error {
			drawing := cmd.Flags().Changed("random")
			if drawing && len(args) > 0 || !drawing && len(args) != 1 {
				return usagef("give either one file or --random N")
			}
			out := &numberWriter{Writer: bufio.NewWriterSize(cmd.OutOrStdout(), 1<<20), json: wantsJSON(cmd)}
			if drawing {
				return printRandomPoints(out, int(random))
			}
			return pairFile(cmd, out, args[0])
		},
	}
	command.Flags().Uint32Var(&random, "random", 0, "print `N` lines of random points, which are valid input")
	return command
}

// A numberWriter prints lines of four numbers. In JSON each line is an array, or null.
type numberWriter struct {
	*bufio.Writer
	json bool
}

// line takes nil for a line that failed. Flush reports any error.
func (w *numberWriter) line(numbers []byte) {
	start, between, end, failed := "", " ", "\n", "invalid\n"
	if w.json {
		start, between, end, failed = `["`, `","`, "\"]\n", "null\n"
	}
	text := w.AvailableBuffer()
	for number := range slices.Chunk(numbers, eta.ElementSize) {
		text, start = hex.AppendEncode(append(text, start...), number), between
	}
	if numbers == nil {
		end = failed
	}
	_, _ = w.Write(append(text, end...))
}

func printRandomPoints(out *numberWriter, count int) error {
	const round = 1024
	points, failures := make([]byte, round*pairingLineSize), make([]error, 2*round)
	for ; count > 0; count -= round {
		lines := min(count, round)
		scheduler.Parallel(2*lines, 1, func(i, _ int) { failures[i] = eta.RandomPoint(points[i*eta.PointSize:], rand.Reader) })
		if err := errors.Join(failures...); err != nil {
			return err
		}
		for line := range slices.Chunk(points[:lines*pairingLineSize], pairingLineSize) {
			out.line(line)
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func pairFile(cmd *cobra.Command, out *numberWriter, path string) error {
	if _, err := loadClientSettings(); err != nil {
		return err
	}
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	var round pairingRound
	lines, total, failed := in.lines(), 0, 0
	for size := firstPairingRound; round.read(lines, size); total += len(round.lines) {
		began := time.Now()
		if err := round.compute(); err != nil {
			return err
		}
		if time.Since(began) < quickPairingRound {
			size = min(8*size, largestPairingRound)
		}
		causes := round.print(out)
		for _, cause := range causes {
			cmd.PrintErrf("warphsm: %s, %v\n", in.name, cause)
		}
		failed += len(causes)
		if err := out.Flush(); err != nil {
			return err
		}
	}
	switch {
	case lines.Err() != nil:
		return lines.Err()
	case total == 0:
		return fmt.Errorf("%s has no points", in.name)
	case failed > 0:
		return fmt.Errorf("%d of %d lines are invalid", failed, total)
	}
	return nil
}

// A pairingRound is the lines that are in memory together.
type pairingRound struct {
	lines           []pairingLine
	points, results []byte
	status          []batch.Status
}

type pairingLine struct {
	number int
	err    error
}

func (r *pairingRound) read(lines *textfile.Scanner, limit int) bool {
	r.lines = r.lines[:0]
	r.points = slices.Grow(r.points[:0], limit*pairingLineSize)[:limit*pairingLineSize]
	for len(r.lines) < limit && lines.Scan() {
		points := r.points[len(r.lines)*pairingLineSize:][:pairingLineSize]
		err := parsePoints(points, lines.Bytes())
		if err != nil {
			points[0] = 0xff // out of range, so that no time is spent on it
		}
		r.lines = append(r.lines, pairingLine{lines.Number(), err})
	}
	return len(r.lines) > 0
}

func parsePoints(points, line []byte) error {
	names, numbers := []string{"xP", "yP", "xQ", "yQ"}, bytes.Fields(line)
	if len(numbers) != len(names) {
		return fmt.Errorf("a line has four hex numbers with spaces between, xP yP xQ yQ; this one has %d", len(numbers))
	}
	for i, digits := range numbers {
		if len(digits) > 2 && bytes.EqualFold(digits[:2], []byte("0x")) {
			digits = digits[2:]
		}
		digits = bytes.TrimLeft(digits, "0")
		padded := bytes.Repeat([]byte{'0'}, 2*eta.ElementSize)
		if len(digits) > len(padded) {
			return fmt.Errorf("%s has more than %d digits", names[i], len(padded))
		}
		copy(padded[len(padded)-len(digits):], digits)
		if _, err := hex.Decode(points[i*eta.ElementSize:], padded); err != nil {
			return fmt.Errorf("%s is not a hex number", names[i])
		}
	}
	return nil
}

func (r *pairingRound) column(offset int) *batch.Column {
	return &batch.Column{Data: r.points[offset:], Width: eta.PointSize, Stride: pairingLineSize}
}

func (r *pairingRound) compute() error {
	r.results = slices.Grow(r.results[:0], len(r.lines)*eta.PairingSize)[:len(r.lines)*eta.PairingSize]
	r.status = make([]batch.Status, len(r.lines))
	return eta.PairAll(batch.Fixed(r.results, eta.PairingSize), *r.column(0), *r.column(eta.PointSize), r.status)
}

// print returns the cause of each line that failed. A status does not say which point was unfit
// or how, so the processor is asked again.
func (r *pairingRound) print(out *numberWriter) (causes []error) {
	for i, line := range r.lines {
		result := r.results[i*eta.PairingSize:][:eta.PairingSize]
		if line.err == nil && r.status[i] != batch.OK {
			line.err = eta.Pair(result, r.column(0).At(i), r.column(eta.PointSize).At(i))
		}
		if line.err != nil {
			result, causes = nil, append(causes, fmt.Errorf("line %d: %w", line.number, line.err))
		}
		out.line(result)
	}
	return causes
}
