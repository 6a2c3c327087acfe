package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/hashtree"
)

func newHash() *cobra.Command {
	each, output := "", standardStream
	cmd := &cobra.Command{
		Use:   "hash PATH...",
		Short: "Print the SM3 digest of every file under each path, or of each item of a list",
		Long: "Print the SM3 digest of every regular file under each path, in the form that\n" +
			"`cksum -a sm3 --check` reads. Symbolic links inside a folder are not followed." + messageListHelp,
		Args: arguments(1, 1<<30),
	}
	addChoice(cmd, &each, "each", "take the one FILE as a list, with a digest for each", eachLine, eachHex)
	addOutputFlag(cmd, &output, "write a list's digests to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if _, err := loadClientSettings(); err != nil {
			return err
		}
		switch {
		case each == "" && output != standardStream:
			return usagef("-o goes with --each")
		case each == "":
			return hashFiles(cmd, paths)
		case len(paths) > 1:
			return errOneList
		}
		return hashList(cmd, paths[0], each, output)
	}
	return cmd
}

func hashList(cmd *cobra.Command, path, each, output string) error {
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	p := &pipeline{cmd: cmd, in: in, what: "hashing", operation: "sm3", sources: []source{newMessageSource(in, each)}}
	return p.writeHex(output, publicFile, "digest")
}

// cksum escapes these in a name, and then marks the line with a backslash.
var cksumEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

func hashFiles(cmd *cobra.Command, paths []string) error {
	type row struct {
		Path string `json:"path"`
		SM3  string `json:"sm3"`
	}
	rows, unread, asJSON := []row{}, 0, wantsJSON(cmd)
	out, bar := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), newProgress(cmd, "hashing", -1)
	defer bar.Close()
	err := hashtree.Walk(paths, func(files []hashtree.File) error {
		_ = bar.Clear()
		defer bar.Add(len(files)) //nolint:errcheck // a bar that cannot be drawn harms nothing
		for _, f := range files {
			switch name := cksumEscapes.Replace(f.Path); {
			case f.Err != nil:
				unread++
				fmt.Fprintln(cmd.ErrOrStderr(), "warphsm:", printable(f.Err.Error()))
			case asJSON:
				rows = append(rows, row{f.Path, fmt.Sprintf("%x", f.Digest)})
			case name != f.Path:
				fmt.Fprintf(out, "\\SM3 (%s) = %x\n", name, f.Digest)
			default:
				fmt.Fprintf(out, "SM3 (%s) = %x\n", name, f.Digest)
			}
		}
		return out.Flush()
	})
	if err == nil && asJSON {
		err = printJSON(cmd, rows)
	}
	if unread > 0 {
		err = errors.Join(err, fmt.Errorf("%d files or folders could not be read", unread))
	}
	return err
}
