package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warphsm/warphsm/server/wire"
)

func wantsJSON(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("json")
	return on
}

func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// report prints a command's result: value under --json, and otherwise the formatted line.
func report(cmd *cobra.Command, value any, format string, args ...any) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, value)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	return err
}

// reportTable prints rows: as an array under --json, and otherwise as columns below a header
// whose titles tabs separate.
func reportTable[Row any](cmd *cobra.Command, rows []Row, header string, cells func(Row) []any) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, append([]Row{}, rows...))
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		texts := wire.Map(cells(row), func(cell any) string { return printable(fmt.Sprint(cell)) })
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	return table.Flush()
}

// counted words a number of things, as in "1 key" and "2 keys".
func counted[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// printable quotes text that could forge a line or drive the terminal, such as a hostile label.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == '\ufffd' }) {
		return strconv.Quote(text)
	}
	return text
}

// newProgress returns a bar for total items, or a spinner if total is -1. Call Add, then Close.
// It is drawn on standard error, if that is a terminal.
func newProgress(cmd *cobra.Command, what string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append([]progressbar.Option{
		progressbar.OptionSetWriter(cmd.ErrOrStderr()),
		progressbar.OptionSetVisibility(isTerminal(cmd.ErrOrStderr())),
		progressbar.OptionSetDescription(what),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100 * time.Millisecond),
		progressbar.OptionSetRenderBlankState(true), // Its clock starts when it is first drawn.
		progressbar.OptionClearOnFinish(),
	}, options...)...)
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
